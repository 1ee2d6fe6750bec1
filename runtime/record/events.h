/* The producers' half of the recorder: it turns each call of the sink into a message. */
#ifndef RUNTIME_RECORD_EVENTS_H
#define RUNTIME_RECORD_EVENTS_H

#include "runtime/sink.h"

extern const struct sink memgc_events_sink;

/* As memgc_record_snapshot(). */
int memgc_events_request_paths(void);

/* Records the stack that a signal interrupted, or counts a drop. For the signal's handler. */
void memgc_events_cpu_sample(const void *ucontext, uint64_t period_ns);

#endif
