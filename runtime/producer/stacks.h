/* The one writer of stacks. A stack is native, described by an adapter, or a mix of the two. */
#ifndef RUNTIME_PRODUCER_STACKS_H
#define RUNTIME_PRODUCER_STACKS_H

#include "runtime/producer/interpreter.h"
#include "runtime/producer/process.h"

struct stack_source {
    /* Native frames begin where a signal struck if that is set, and else at `caller`. */
    const void *ucontext;
    const void *caller;
    const struct producer_stack *described; /* NULL for native frames alone, as in a handler */
    struct producer_saved_stack *to_save;   /* if set, it gets the stack instead of the message */
};

/* Begins a message and fills in its stack; it must then be sent. Returns NULL as
 * memgc_draft_begin() does. */
struct sample_message *memgc_stacks_begin(struct draft *draft, enum message_kind kind,
                                          const struct stack_source *source);
/* The same, with a stack that was saved. */
struct sample_message *memgc_stacks_begin_saved(struct draft *draft, enum message_kind kind,
                                                const struct producer_saved_stack *stack);

#endif
