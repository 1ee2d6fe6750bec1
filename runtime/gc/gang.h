/* How the workers of a job share out what they find, and learn that they are done.
 *
 * Each keeps its work to itself until another is idle, and then leaves some in the one mailbox.
 * No work is lost when a worker leaves, because whoever fills the mailbox looks in it again before
 * leaving.
 */
#ifndef RUNTIME_GC_GANG_H
#define RUNTIME_GC_GANG_H

#include "runtime/gc/os.h"

enum { GANG_GIFT_ITEMS = 128 };

struct gang {
    _Alignas(OS_CACHE_LINE_BYTES) atomic_uint busy;
    atomic_uint idle;
    atomic_uint mailbox; /* its state; whoever locks it owns the next two members */
    size_t count;
    uintptr_t items[GANG_GIFT_ITEMS];
};

void gang_join(struct gang *gang);
/* For a worker that leaves with work undone. */
void gang_quit(struct gang *gang);

/* Whether a worker waits for work that it has not been given. */
bool gang_is_hungry(struct gang *gang);
/* Returns false if the mailbox is not free. */
bool gang_give(struct gang *gang, const uintptr_t *items, size_t count);
/* Empties the mailbox into `items`, and returns how many there were. */
size_t gang_take(struct gang *gang, uintptr_t items[GANG_GIFT_ITEMS]);
/* For a worker that has run out: waits for items. If it returns 0, the worker has left. */
size_t gang_wait(struct gang *gang, uintptr_t items[GANG_GIFT_ITEMS]);

#endif
