/* Sleeping on a word. These change errno, and are no cancellation points. */
#ifndef BASE_FUTEX_H
#define BASE_FUTEX_H

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUTEX_NO_DEADLINE UINT64_MAX

/* Who uses the word. Sleepers and wakers must agree. */
enum futex_scope { FUTEX_ANY_PROCESS = 0, FUTEX_THIS_PROCESS = FUTEX_PRIVATE_FLAG };

/* Sleeps while `futex` holds `value`, until monotonic_ns() is `due_ns` at most. May wake early. */
static inline void futex_wait(_Atomic uint32_t *futex, enum futex_scope scope, uint32_t value,
                              uint64_t due_ns)
{
    struct timespec due = timespec_of(due_ns);
    syscall(SYS_futex, futex, FUTEX_WAIT_BITSET | scope, value,
            due_ns == FUTEX_NO_DEADLINE ? NULL : &due, NULL, FUTEX_BITSET_MATCH_ANY);
}

/* Wakes those that have slept longest. */
static inline void futex_wake(_Atomic uint32_t *futex, enum futex_scope scope, int count)
{
    syscall(SYS_futex, futex, FUTEX_WAKE | scope, count);
}

static inline void futex_wake_all(_Atomic uint32_t *futex, enum futex_scope scope)
{
    futex_wake(futex, scope, INT_MAX);
}

#endif
