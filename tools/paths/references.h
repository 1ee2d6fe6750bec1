/* Finds the words of some memory that may point to blocks. It is conservative, and knows no types.
 */
#ifndef TOOLS_PATHS_REFERENCES_H
#define TOOLS_PATHS_REFERENCES_H

#include "tools/heaps/heap.h"

/* Runtimes keep tags in the bits above these. */
#define ADDRESS_MASK ((UINT64_C(1) << 47) - 1)

enum reference_kind {
    REFERENCE_PLAIN,
    /* It has a tag in its high bits, or points at a block's last word. glibc's own links look like
     * that, and linger in memory that the program has not overwritten. */
    REFERENCE_DOUBTFUL,
    REFERENCE_NEAR, /* to just before the block, or just past its end */
};

struct reference {
    uint64_t offset; /* in the source; not a multiple of 8 in a packed struct */
    uint64_t entry;  /* in the target */
    uint32_t target;
    enum reference_kind kind;
};

typedef void reference_visitor(void *context, const struct reference *reference);

/* Some words of a source, and what is told of their references. */
struct scan {
    struct block_index *blocks;
    bool is_lenient; /* a pointer may be at an odd address, or off by a little */
    struct span source;
    reference_visitor *visit;
    void *context;

    const uint64_t *words;
    size_t count;    /* that can be read */
    uint64_t offset; /* of the first, in the source */
};

/* Reports the references of the first `count` words, but none into the source itself. */
void scan_words(struct scan *scan, size_t count);

#endif
