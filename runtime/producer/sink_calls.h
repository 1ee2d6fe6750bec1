/* The sink: it turns each call into a message. */
#ifndef RUNTIME_PRODUCER_SINK_CALLS_H
#define RUNTIME_PRODUCER_SINK_CALLS_H

#include "runtime/sink.h"

extern const struct sink memgc_sink;

/* As memgc_record_snapshot(). */
int memgc_sink_request_paths(void);

#endif
