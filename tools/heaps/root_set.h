/* Where the search of a heap begins. A missed root would make a live block look lost, so memory is
 * left out only if it is the allocator's, is known to be dead, or is not among the target's
 * regions.
 */
#ifndef TOOLS_HEAPS_ROOT_SET_H
#define TOOLS_HEAPS_ROOT_SET_H

#include "tools/heaps/process_layout.h"

enum root_kind {
    ROOT_GLOBAL,        /* the data of a module, its .bss included */
    ROOT_TLS,           /* a thread's static TLS, or libc's record of the thread */
    ROOT_STACK,         /* a thread's stack */
    ROOT_REGISTER,      /* a thread's register */
    ROOT_MAPPING,       /* any other memory that is not the allocator's */
    ROOT_EPOLL,         /* the data of an event, which the kernel keeps */
    ROOT_KERNEL,        /* a timer's value or a stack for signals, which the kernel keeps */
    ROOT_UNCOLLECTABLE, /* a block that is never collected; it is a path's first hop */
};

/* A block's path is from the first rank that reaches it, so long-lived roots come first. */
enum root_rank {
    RANK_PROGRAM,
    RANK_LIBRARIES,
    RANK_TLS,
    RANK_STACKS,
    RANK_MAPPINGS,
    RANK_DOUBTFUL,
    ROOT_RANKS
};

/* Words that are roots of one kind: those in `span`, or else `values`. */
struct root_group {
    enum root_kind kind;
    enum root_rank rank;
    const struct target_thread *thread; /* or NULL */
    struct span span;
    const uint64_t *values;
    size_t value_count;
};

/* Zeros at first. */
struct root_set {
    struct root_group *groups;
    size_t count, capacity;
};

void root_set_add(struct root_set *roots, struct root_group group);
/* Adds globals, TLS, stacks and registers, less what is in `own`, which is the allocator's. The
 * globals of `doubtful`, which may be NULL, come last. */
void root_set_add_variables(struct root_set *roots, struct process_layout *layout,
                            const struct spans *own, const struct module *doubtful);
/* Adds all other memory that is not in `own`, and what the kernel keeps. */
void root_set_add_mappings(struct root_set *roots, struct process_layout *layout,
                           const struct spans *own);
void root_set_free(struct root_set *roots);

#endif
