/* Sends the messages that carry a stack: allocations, and processor time. */
#ifndef RUNTIME_PRODUCER_SAMPLES_H
#define RUNTIME_PRODUCER_SAMPLES_H

#include "runtime/producer/process.h"

/* The sink's allocate() and collecting(). */
sink_token memgc_samples_allocate(const struct sink_block *block);
void memgc_samples_collecting(bool inside);

/* Records the stack that a signal interrupted, or counts a drop. For the signal's handler. */
void memgc_samples_cpu(const void *ucontext, uint64_t period_ns);

#endif
