/* One way to write a benchmark for three kinds of memory: libmemgc, libgc (-DUSE_BOEHM), and malloc
 * with explicit frees (-DUSE_MALLOC). Each gets its usual interface and its default options. */
#ifndef BENCH_COLLECTOR_MEMORY_H
#define BENCH_COLLECTOR_MEMORY_H

#include <memgc.h>

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

/* With PRINT_PAUSES set, percentiles of these go to standard error at exit. */
void pauses_add(uint64_t duration_ns);

#if defined USE_BOEHM || defined USE_MALLOC

typedef void allocator;

#define memory_attach() NULL
#define memory_detach(memory) ((void)0)
#define memory_stop() ((void)0)
#define SCOPE_OPEN(memory) ((void)(memory))
#define SCOPE_CLOSE(memory) ((void)0)
#define ROOT(memory, variable) ((void)0)
#define SET(memory, place, value) ((void)(memory), (place) = (value))

static inline size_t bytes_of(const struct memgc_type *type, size_t length)
{
    return type->size + length * (type->element == MEMGC_REFS ? sizeof(void *) : 1);
}

#endif

#if defined USE_BOEHM
#include "bench/collector/memory-boehm.h"
#elif defined USE_MALLOC
/* The benchmarks fill in every field, so nothing is zeroed. */
enum { MUST_FREE = true };
#define NEW(memory, type, length) ((void)(memory), malloc(bytes_of(type, length)))
#define memory_start() ((void)0)
#else
#include "bench/collector/memory-memgc.h"
#endif

#endif
