/* How a process's latest children ended, as it learnt by waiting for them. A pid has one slot, and
 * a later report overwrites an earlier. Safe in a signal handler. */
#ifndef CHANNEL_CHILD_ENDS_H
#define CHANNEL_CHILD_ENDS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { CHILD_END_SLOTS = 1024 };

/* Zeros are an empty table. */
struct child_ends {
    atomic_bool used; /* spares the reader the slots' pages in a process that has no children */
    _Atomic uint64_t slots[CHILD_END_SLOTS]; /* a pid above its wait status */
};

static inline void child_ends_put(struct child_ends *ends, uint32_t pid, uint16_t status)
{
    ends->slots[pid % CHILD_END_SLOTS] = (uint64_t)pid << 32 | status;
    ends->used = true;
}

/* If there is a report of this pid, removes it, sets *status and returns true. */
static inline bool child_ends_take(struct child_ends *ends, uint32_t pid, int *status)
{
    _Atomic uint64_t *slot = &ends->slots[pid % CHILD_END_SLOTS];
    uint64_t report = ends->used ? *slot : 0;
    if (report >> 32 != pid || !atomic_compare_exchange_strong(slot, &report, 0))
        return false;
    *status = (uint16_t)report;
    return true;
}

static inline void child_ends_copy(struct child_ends *to, struct child_ends *from)
{
    for (unsigned i = 0; from->used && i < CHILD_END_SLOTS; i++) {
        uint64_t report = from->slots[i];
        if (report != 0)
            child_ends_put(to, report >> 32, (uint16_t)report);
    }
}

#endif
