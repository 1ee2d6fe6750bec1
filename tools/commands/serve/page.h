/* The served page and its data, as `memgc export` would write them now.
 *
 * The findings need every trace read to its end, which takes time and memory. So a child process
 * makes each copy, while the server goes on answering. A copy is used until a trace changes.
 */
#ifndef TOOLS_COMMANDS_SERVE_PAGE_H
#define TOOLS_COMMANDS_SERVE_PAGE_H

#include "tools/formats/format.h"

#include <sys/types.h>

struct page_copy {
    int descriptor;    /* -1 if it could not be made */
    uint64_t version;  /* of the traces when it was begun; 0 if there is no copy */
    uint64_t begun_ns; /* by the monotonic clock */
    char tag[24];      /* its ETag */
};

/* Set the members above the gap, and zero the rest. */
struct page {
    struct export_job job; /* its filter, options and paths */

    struct page_copy copies[PAGE_DATA + 1];
    pid_t child; /* 0 if there is none */
    struct page_copy draft;
    uint64_t rested_ns; /* when another child may start */
};

/* A copy that is no older than `asked_ns`, or else NULL: ask again later. */
const struct page_copy *page_get(struct page *page, enum page_part part, uint64_t asked_ns);
/* Call it now and then. It takes the child's work if that is done. */
void page_collect(struct page *page);
void page_free(struct page *page);

#endif
