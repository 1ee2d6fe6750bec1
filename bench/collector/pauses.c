#include "bench/collector/memory.h"

#include <stdio.h>

enum { MAX_PAUSES = 1 << 18 };

/* Mapped on first use: libgc would scan a static array as a root. */
static uint64_t *pauses_ns;
static size_t count;

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void print_pauses(void)
{
    qsort(pauses_ns, count, sizeof *pauses_ns, compare);
    size_t median = count / 2, p99 = count * 99 / 100;
    fprintf(stderr, "pauses %zu median_ms %.3f p99_ms %.3f longest_ms %.3f\n", count,
            (double)pauses_ns[median] / 1e6, (double)pauses_ns[p99] / 1e6,
            (double)pauses_ns[count - 1] / 1e6);
}

void pauses_add(uint64_t duration_ns)
{
    if (!pauses_ns && getenv("PRINT_PAUSES")) {
        pauses_ns = calloc(MAX_PAUSES, sizeof *pauses_ns);
        atexit(print_pauses);
    }
    if (pauses_ns && count == MAX_PAUSES)
        errx(EXIT_FAILURE, "too many pauses to keep");
    if (pauses_ns)
        pauses_ns[count++] = duration_ns;
}
