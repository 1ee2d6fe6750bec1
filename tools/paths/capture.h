/* Everything that is taken from the program for a snapshot. It runs again when this has been made.
 */
#ifndef TOOLS_PATHS_CAPTURE_H
#define TOOLS_PATHS_CAPTURE_H

#include "channel/heap_directory.h"
#include "tools/paths/roots.h"
#include "tools/target/forked_copy.h"

struct capture_order {
    pid_t pid;
    uint64_t directory_address;
    struct heap_directory directory;
    uint64_t release; /* the address of a word on which an exiting thread waits, or 0 */
};

/* Zeros at first. */
struct capture {
    struct modules *modules;
    struct copy copy;
    struct frozen frozen;
    struct territory territory; /* not yet surveyed */
    /* What the program has given to epoll, which may be its only pointers to its connections. */
    uint64_t *event_data;
    size_t event_count, event_capacity;
};

/* Returns NULL, or a new string that says why it could not. Either way, free the capture. */
char *capture_take(struct capture *capture, const struct capture_order *order);
void capture_free(struct capture *capture);

#endif
