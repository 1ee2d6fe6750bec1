/* Puts an interpreter's frames into every native stack of the process, whichever source asks.
 *
 * The two are merged by stack address, so the interpreter needs no symbols. Its frames come in
 * groups, each run by one call of its evaluation loop. A group takes the place of the native frame
 * that holds its anchor, which is any address in that call's part of the C stack.
 */
#ifndef RUNTIME_PRODUCER_INTERPRETER_H
#define RUNTIME_PRODUCER_INTERPRETER_H

#include "runtime/producer/adapter.h"

#include <string.h>

/* A merge in progress. Everything is innermost first. */
struct weave {
    const uintptr_t *native;
    const uintptr_t *stack_pointers; /* where each native frame begins */
    size_t native_depth;
    uintptr_t *out; /* has room for PRODUCER_MAX_DEPTH; keys get PLACE_KEY */

    size_t next_native;
    size_t depth;
    size_t group; /* where the keys that have no anchor yet begin in `out` */
    bool cut;     /* outer entries are missing */
};

/* Adds a frame, by a key that is below 2^62 and means one location for the life of the process. */
void memgc_weave_key(struct weave *weave, uintptr_t key);
/* Ends a group. If no native frame holds the anchor, the group goes outside them all. */
void memgc_weave_anchor(struct weave *weave, uintptr_t anchor);
/* Adds the native frames that are left. */
void memgc_weave_finish(struct weave *weave);

enum { INTERPRETED_NAME_BYTES = 256 };

struct interpreted_frame {
    char function[INTERPRETED_NAME_BYTES];
    char file[INTERPRETED_NAME_BYTES];
    uint32_t line;
};

/* Both functions are about the calling thread. Neither may call the sink. */
struct producer_interpreter {
    const char *name; /* the text of FACT_INTERPRETER */
    void (*walk)(struct weave *weave, bool in_handler);
    /* Returns false if the key is no longer on the stack. */
    bool (*describe)(uintptr_t key, bool in_handler, struct interpreted_frame *described);
};

/* A process has one at most. NULL takes it away. It is not copied. */
void memgc_producer_set_interpreter(const struct producer_interpreter *interpreter);

/* A stack that is taken now, for a block that may be reported later. It begins at the interpreter's
 * innermost frame. */
struct producer_saved_stack {
    unsigned trace;
    bool cut;
    size_t depth;
    uintptr_t places[PRODUCER_MAX_DEPTH];
};

/* Returns false if there is no trace, or no frame of an interpreter. */
bool memgc_producer_save_stack(const void *caller, struct producer_saved_stack *stack);
/* The sink's allocate(), with `stack`. Returns 0 if that was saved in an earlier trace. */
sink_token memgc_producer_allocate_saved(const struct sink_block *block,
                                         const struct producer_saved_stack *stack);

static inline void producer_copy_stack(struct producer_saved_stack *to,
                                       const struct producer_saved_stack *from)
{
    memcpy(to, from, (size_t)((const char *)(from->places + from->depth) - (const char *)from));
}

#endif
