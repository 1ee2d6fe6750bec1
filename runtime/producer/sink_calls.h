/* The sink: it turns each call into a message. */
#ifndef RUNTIME_PRODUCER_SINK_CALLS_H
#define RUNTIME_PRODUCER_SINK_CALLS_H

#include "runtime/producer/process_state.h"
#include "runtime/sink.h"

extern const struct sink memgc_sink;

/* As memgc_record_snapshot(). */
int memgc_sink_request_paths(void);

/* The sink's allocate() and collecting(). */
sink_token memgc_samples_allocate(const struct sink_block *block);
void memgc_samples_collecting(bool inside);

/* Records the stack that a signal interrupted, or counts a drop. For the signal's handler. */
void memgc_samples_cpu(const void *ucontext, uint64_t period_ns);

#endif
