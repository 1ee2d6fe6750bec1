/* The sink: it turns each call into a message. */
#ifndef RUNTIME_RECORD_EVENTS_H
#define RUNTIME_RECORD_EVENTS_H

#include "runtime/sink.h"

extern const struct sink memgc_events_sink;

/* As memgc_record_snapshot(). */
int memgc_events_request_paths(void);

#endif
