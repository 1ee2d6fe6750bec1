/* What the adapters do at each visit to a running process, beyond their start. */
#ifndef RUNTIME_PRELOAD_ADAPTERS_H
#define RUNTIME_PRELOAD_ADAPTERS_H

#include <link.h>
#include <stdbool.h>

/* The loader's list must be held still for these two. */
void adapters_arrive(bool spare_python);
void adapters_depart(void);

/* Tells a new trace what the adapters know of the time before it. */
void adapters_introduce(void);

/* Whether a recorder or a tracer wants samples. */
bool adapters_are_wanted(void);

#endif
