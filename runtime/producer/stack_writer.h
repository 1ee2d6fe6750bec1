/* The one writer of stacks. A stack is described by an adapter, or else is native, with the frames
 * of any interpreters merged in. */
#ifndef RUNTIME_PRODUCER_STACK_WRITER_H
#define RUNTIME_PRODUCER_STACK_WRITER_H

#include "runtime/producer/interpreter.h"
#include "runtime/producer/process_state.h"

struct stack_source {
    /* Native frames begin where a signal struck if that is set, and else at `caller`. */
    const void *ucontext;
    const void *caller;
    const struct producer_stack *described; /* NULL for a native stack, as in a handler */
};

/* Begins a message and fills in its stack; it must then be sent. Returns NULL as
 * memgc_draft_begin() does. */
struct sample_message *memgc_stacks_begin(struct draft *draft, enum message_kind kind,
                                          const struct stack_source *source);

#endif
