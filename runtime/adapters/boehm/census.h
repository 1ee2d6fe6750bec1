#ifndef RUNTIME_ADAPTERS_BOEHM_CENSUS_H
#define RUNTIME_ADAPTERS_BOEHM_CENSUS_H

#include "channel/heap_directory.h"

/* The `boehm_census` of the heap directory. It makes no progress if libgc cannot answer. */
void boehm_take_census(struct libgc_listing *census);

#endif
