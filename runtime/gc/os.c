#include "runtime/gc/os.h"

#include "base/pages.h"
#include "base/scopes.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Sleeping and being woken costs about this much, so spinning for as long at most doubles a wait's
 * cost. */
enum { SPIN_NS = 50 * 1000 };

enum { STEPS_BEFORE_YIELD = 256 };

static size_t whole_pages(size_t bytes)
{
    size_t page = (size_t)getpagesize();
    return (bytes + page - 1) & -page;
}

void *os_map(size_t bytes)
{
    return pages_map(bytes);
}

void *os_map_aligned(size_t bytes)
{
    bytes = whole_pages(bytes);
    char *wide = os_map(bytes + OS_HUGE_PAGE_BYTES);
    if (!wide)
        return NULL;
    /* Mappings are handed out downwards, so the highest fit lets neighbours merge into one. */
    size_t before = OS_HUGE_PAGE_BYTES - (uintptr_t)wide % OS_HUGE_PAGE_BYTES;
    char *start = wide + before;
    os_unmap(wide, before);
    os_unmap(start + bytes, OS_HUGE_PAGE_BYTES - before);
    if (bytes >= OS_HUGE_PAGE_BYTES)
        madvise(start, bytes, MADV_HUGEPAGE);
    return start;
}

void os_unmap(void *start, size_t bytes)
{
    if (start && bytes)
        munmap(start, bytes);
}

void os_populate(void *start, size_t bytes)
{
    madvise(start, bytes, MADV_POPULATE_WRITE);
}

void os_release(void *start, size_t bytes)
{
    size_t before = whole_pages((uintptr_t)start) - (uintptr_t)start;
    if (bytes <= before)
        return;
    start = (char *)start + before;
    bytes = (bytes - before) & -(size_t)getpagesize();
    madvise(start, bytes, MADV_DONTNEED);
}

unsigned os_processors(void)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        return (unsigned)CPU_COUNT(&set);
    return CPU_SETSIZE; /* the set was too small for them */
}

void os_relax(unsigned *steps)
{
    if (++*steps % STEPS_BEFORE_YIELD == 0) {
        sched_yield();
        return;
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

void os_sleep_briefly(void)
{
    /* Unlike nanosleep(), this is no cancellation point. */
    wait_counter_wait(&(struct wait_counter){0}, 0, false, monotonic_ns() + SPIN_NS);
}

static void sleep_on(struct wait_counter *counter, unsigned seen, uint64_t deadline_ns)
{
    KEEP_ERRNO;
    /* Either wait_counter_add() sees this sleeper, or the kernel sees the new value. */
    atomic_fetch_add(&counter->sleepers, 1);
    futex_wait(&counter->value, FUTEX_THIS_PROCESS, seen, deadline_ns);
    atomic_fetch_sub(&counter->sleepers, 1);
}

bool wait_counter_wait(struct wait_counter *counter, unsigned seen, bool spin, uint64_t deadline_ns)
{
    uint64_t spin_until_ns = spin ? monotonic_ns() + SPIN_NS : 0;
    for (unsigned steps = 0; atomic_load(&counter->value) == seen;) {
        uint64_t now_ns = monotonic_ns();
        if (now_ns >= deadline_ns)
            return false;
        if (now_ns < spin_until_ns)
            os_relax(&steps);
        else
            sleep_on(counter, seen, deadline_ns);
    }
    return true;
}

void wait_counter_add(struct wait_counter *counter, int amount)
{
    atomic_fetch_add(&counter->value, (unsigned)amount);
    if (atomic_load(&counter->sleepers))
        futex_wake_all(&counter->value, FUTEX_THIS_PROCESS);
}

void os_fatal(const char *format, ...)
{
    /* A stopped thread may hold the lock of stderr. */
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "memgc: %s\n", message);
    abort();
}
