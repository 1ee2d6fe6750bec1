/* Sends the messages that carry a stack: allocations, and processor time. */
#ifndef RUNTIME_PRODUCER_SAMPLES_H
#define RUNTIME_PRODUCER_SAMPLES_H

#include "runtime/producer/process.h"

/* What to reserve, since a stack's depth is not known until it has been captured. */
enum {
    SAMPLE_BYTES = sizeof(struct sample_message) + PRODUCER_MAX_DEPTH * sizeof(uint64_t) +
                   MESSAGE_LABELS_BYTES + MESSAGE_NAME_BYTES,
};

/* The sink's allocate() and collecting(). */
sink_token memgc_samples_allocate(const struct sink_block *block);
void memgc_samples_collecting(bool inside);

/* Completes and sends an allocation whose draft has its stack. */
sink_token memgc_samples_send(struct draft *draft, const struct sink_block *block);

/* Records the stack that a signal interrupted, or counts a drop. For the signal's handler. */
void memgc_samples_cpu(const void *ucontext, uint64_t period_ns);

#endif
