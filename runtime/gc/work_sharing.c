#include "runtime/gc/work_sharing.h"

#include <string.h>

enum { MAILBOX_EMPTY, MAILBOX_LOCKED, MAILBOX_FULL };

void work_sharing_join(struct work_sharing *sharing)
{
    atomic_fetch_add(&sharing->busy, 1);
}

void work_sharing_leave(struct work_sharing *sharing)
{
    atomic_fetch_sub(&sharing->busy, 1);
}

bool work_sharing_is_wanted(struct work_sharing *sharing)
{
    return atomic_load(&sharing->idle) > 0 && atomic_load(&sharing->mailbox) == MAILBOX_EMPTY;
}

static bool lock_mailbox(struct work_sharing *sharing, unsigned expected)
{
    return atomic_compare_exchange_strong(&sharing->mailbox, &expected, MAILBOX_LOCKED);
}

bool work_sharing_give(struct work_sharing *sharing, const uintptr_t *items, size_t count)
{
    if (!lock_mailbox(sharing, MAILBOX_EMPTY))
        return false;
    memcpy(sharing->items, items, count * sizeof *items);
    sharing->count = count;
    atomic_store(&sharing->mailbox, MAILBOX_FULL);
    return true;
}

size_t work_sharing_take(struct work_sharing *sharing, uintptr_t items[WORK_BATCH_ITEMS])
{
    if (!lock_mailbox(sharing, MAILBOX_FULL))
        return 0;
    size_t count = sharing->count;
    memcpy(items, sharing->items, count * sizeof *items);
    atomic_store(&sharing->mailbox, MAILBOX_EMPTY);
    return count;
}

size_t work_sharing_wait(struct work_sharing *sharing, uintptr_t items[WORK_BATCH_ITEMS])
{
    size_t count = 0;
    atomic_fetch_add(&sharing->idle, 1);
    work_sharing_leave(sharing);
    for (unsigned steps = 0; count == 0; os_relax(&steps)) {
        if (atomic_load(&sharing->mailbox) == MAILBOX_FULL) {
            work_sharing_join(sharing);
            count = work_sharing_take(sharing, items);
            if (count == 0)
                work_sharing_leave(sharing);
        } else if (atomic_load(&sharing->busy) == 0) {
            break;
        }
    }
    atomic_fetch_sub(&sharing->idle, 1);
    return count;
}
