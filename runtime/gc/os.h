/* All that the collector asks of the system. It never calls malloc, so it does not show up in a
 * profile of malloc, and may itself serve as one. */
#ifndef RUNTIME_GC_OS_H
#define RUNTIME_GC_OS_H

#include "base/futex.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { OS_HUGE_PAGE_BYTES = 2 << 20, OS_CACHE_LINE_BYTES = 64 };

/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *os_map(size_t bytes);
/* The same, aligned to OS_HUGE_PAGE_BYTES, and in huge pages if it fills one. */
void *os_map_aligned(size_t bytes);
void os_unmap(void *start, size_t bytes);
/* Faults a range in, if the kernel can do that at one go. */
void os_populate(void *start, size_t bytes);
/* Gives back the pages of a range that stays mapped. */
void os_release(void *start, size_t bytes);

unsigned os_processors(void);

/* One step of a busy wait; `steps` counts them. It gives the processor up when they are many. */
void os_relax(unsigned *steps);

/* Sleeps just long enough for another thread to take a lock. */
void os_sleep_briefly(void);

/* A counter that threads can wait on, until it changes. */
struct wait_counter {
    atomic_uint value;
    atomic_uint sleepers;
};

/* Waits until the value is not `seen`, and returns false if the deadline comes first. `spin` says
 * that the wait should be short and that there is a processor to spare. */
bool wait_counter_wait(struct wait_counter *counter, unsigned seen, bool spin,
                       uint64_t deadline_ns);
/* Adds to the value, and wakes those who wait. */
void wait_counter_add(struct wait_counter *counter, int amount);

/* For broken invariants and misuse. */
_Noreturn __attribute__((format(printf, 1, 2))) void os_fatal(const char *format, ...);

#endif
