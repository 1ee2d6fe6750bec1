/* Turns libgc's events into probes, and into pauses and deaths in the trace. */
#ifndef RUNTIME_ADAPTERS_BOEHM_COLLECTIONS_H
#define RUNTIME_ADAPTERS_BOEHM_COLLECTIONS_H

#include "runtime/adapters/boehm/libgc.h"

/* libgc calls this with its lock held. */
void boehm_on_event(enum libgc_event event);

/* NULL, or a function that hears every event too. */
extern _Atomic libgc_listener boehm_programs_listener;

#endif
