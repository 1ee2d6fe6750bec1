/* What the suite's workloads share, on libmemgc or, with -DUSE_BOEHM, on libgc. A workload is one
 * file, and ends with report(), which prints a line of figures for suite.sh. */
#ifndef BENCH_COLLECTOR_SUITE_HARNESS_H
#define BENCH_COLLECTOR_SUITE_HARNESS_H

#include "bench/collector/memory.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static uint64_t longest_pause_ns, pause_total_ns, pause_count;

void pauses_add(uint64_t duration_ns)
{
    pause_count++;
    pause_total_ns += duration_ns;
    if (duration_ns > longest_pause_ns)
        longest_pause_ns = duration_ns;
}

#ifdef USE_BOEHM
#define COPY(m, to, from, count) ((void)(m), memmove(to, from, (count) * sizeof(void *)))
#define BLOCKING(m, statement) ((void)(m), (statement))
#define gc_collect_fully(m) ((void)(m), GC_gcollect_and_unmap())
#else
#define COPY memgc_copy
#define BLOCKING(m, statement) (memgc_blocking_begin(m), (statement), memgc_blocking_end(m))
#define gc_collect_fully(m) memgc_collect(m, MEMGC_FULL)
#endif

static inline allocator *gc_start(void)
{
    memory_start();
    return memory_attach();
}

static const struct memgc_type bytes_type = MEMGC_ARRAY("bytes", MEMGC_BYTES);
static const struct memgc_type refs_type = MEMGC_ARRAY("refs", MEMGC_REFS);

static inline __attribute__((always_inline)) void *
gc_new(allocator *m, const struct memgc_type *type, size_t length)
{
    void *object = NEW(m, type, length);
    if (!object)
        errx(EXIT_FAILURE, "out of memory for a %s", type->name);
    return object;
}

/* Makes the compiler believe that an object is read. */
#define USE(object) __asm__ volatile("" : : "r"(object) : "memory")

/* Allocates this many bytes of objects that die at once. */
static inline void make_garbage(allocator *m, size_t bytes)
{
    for (size_t made = 0; made < bytes; made += 32)
        USE(gc_new(m, &refs_type, 3));
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static inline long argument(int argc, char **argv, int index, long otherwise)
{
    return index < argc ? atol(argv[index]) : otherwise;
}

static inline double status_mib(const char *field)
{
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        err(EXIT_FAILURE, "/proc/self/status");
    char line[256];
    double kib = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kib = atof(line + strlen(field));
    fclose(status);
    return kib / 1024;
}

/* `check` must come out the same on both collectors. */
static inline void report(uint64_t check)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double user = usage.ru_utime.tv_sec + usage.ru_utime.tv_usec / 1e6;
    double sys = usage.ru_stime.tv_sec + usage.ru_stime.tv_usec / 1e6;
    printf("cpu=%.3f sys=%.3f peak=%.1f final=%.1f longest=%.2f paused=%.0f pauses=%lu check=%lu\n",
           user + sys, sys, status_mib("VmHWM:"), status_mib("VmRSS:"), longest_pause_ns / 1e6,
           pause_total_ns / 1e6, pause_count, check);
}

#endif
