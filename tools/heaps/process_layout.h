/* What a target's memory is used for, whichever heap is searched: modules' data, stacks and TLS. */
#ifndef TOOLS_HEAPS_PROCESS_LAYOUT_H
#define TOOLS_HEAPS_PROCESS_LAYOUT_H

#include "tools/target/target.h"

struct process_layout {
    struct target *target;
    struct data_segment {
        struct span span; /* with its .bss */
        const struct module *module;
    } * segments;
    size_t segment_count, segment_capacity;
    struct spans known; /* modules' data, and threads' stacks and TLS */
    struct spans dead;  /* stack that is not in use, and memgc's own tables */

    /* These matter only to the coverage. */
    struct spans stacks;  /* whole, with their TLS, and with those of threads that have ended */
    struct spans support; /* what the loader and memgc's library have mapped for themselves */
};

/* Set `target` and what is known to be `dead`, and zero the rest. */
void process_layout_find(struct process_layout *layout);
/* Steps *at, from 0, through the words of a module's data. Returns the segment, or NULL at the end.
 */
const struct data_segment *process_layout_next_word(const struct process_layout *layout,
                                                    const struct module *module, uint64_t *at);
void process_layout_free(struct process_layout *layout);
/* Adds the stacks within `span` that libc has kept from threads that have ended. */
void process_layout_old_stacks(struct process_layout *layout, struct span span,
                               struct spans *stacks);

#endif
