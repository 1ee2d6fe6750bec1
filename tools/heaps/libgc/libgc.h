/* Finds the blocks of libgc's heap, and the roots that the program has registered with it.
 *
 * libgc's structures change with its version and its build, so the copy is made to ask libgc
 * itself. The answer is checked against libgc's own total. */
#ifndef TOOLS_HEAPS_LIBGC_LIBGC_H
#define TOOLS_HEAPS_LIBGC_LIBGC_H

#include "tools/heaps/block_index.h"
#include "tools/paths/roots.h"
#include "tools/target/forked_copy.h"

/* Set `territory`, and zero the rest. */
struct boehm_heap {
    struct territory *territory;
    struct parcels parcels;
    struct roots roots;
    bool has_hidden_roots; /* the program marks some by a callback */
};

/* `function` is the heap directory's census. Returns NULL, or a new string that says what is wrong.
 */
char *boehm_walk(struct boehm_heap *heap, struct copy *copy, uint64_t function);
void boehm_free(struct boehm_heap *heap);

#endif
