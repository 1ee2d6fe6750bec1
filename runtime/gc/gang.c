#include "runtime/gc/gang.h"

#include <string.h>

enum { MAILBOX_EMPTY, MAILBOX_LOCKED, MAILBOX_FULL };

void gang_join(struct gang *gang)
{
    atomic_fetch_add(&gang->busy, 1);
}

void gang_quit(struct gang *gang)
{
    atomic_fetch_sub(&gang->busy, 1);
}

bool gang_is_hungry(struct gang *gang)
{
    return atomic_load(&gang->idle) > 0 && atomic_load(&gang->mailbox) == MAILBOX_EMPTY;
}

static bool lock_mailbox(struct gang *gang, unsigned expected)
{
    return atomic_compare_exchange_strong(&gang->mailbox, &expected, MAILBOX_LOCKED);
}

bool gang_give(struct gang *gang, const uintptr_t *items, size_t count)
{
    if (!lock_mailbox(gang, MAILBOX_EMPTY))
        return false;
    memcpy(gang->items, items, count * sizeof *items);
    gang->count = count;
    atomic_store(&gang->mailbox, MAILBOX_FULL);
    return true;
}

size_t gang_take(struct gang *gang, uintptr_t items[GANG_GIFT_ITEMS])
{
    if (!lock_mailbox(gang, MAILBOX_FULL))
        return 0;
    size_t count = gang->count;
    memcpy(items, gang->items, count * sizeof *items);
    atomic_store(&gang->mailbox, MAILBOX_EMPTY);
    return count;
}

size_t gang_wait(struct gang *gang, uintptr_t items[GANG_GIFT_ITEMS])
{
    size_t count = 0;
    atomic_fetch_add(&gang->idle, 1);
    gang_quit(gang);
    for (unsigned steps = 0; count == 0; os_relax(&steps)) {
        if (atomic_load(&gang->mailbox) == MAILBOX_FULL) {
            gang_join(gang);
            count = gang_take(gang, items);
            if (count == 0)
                gang_quit(gang);
        } else if (atomic_load(&gang->busy) == 0) {
            break;
        }
    }
    atomic_fetch_sub(&gang->idle, 1);
    return count;
}
