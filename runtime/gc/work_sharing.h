/* Load balancing and termination for the workers of a parallel copying or marking job.
 *
 * Each keeps its work to itself until another is idle, and then leaves some in the one mailbox. No
 * work is lost when a worker leaves, because whoever fills the mailbox looks in it again before
 * leaving.
 */
#ifndef RUNTIME_GC_WORK_SHARING_H
#define RUNTIME_GC_WORK_SHARING_H

#include "runtime/gc/os.h"

enum { WORK_BATCH_ITEMS = 128 };

struct work_sharing {
    _Alignas(OS_CACHE_LINE_BYTES) atomic_uint busy;
    atomic_uint idle;
    atomic_uint mailbox; /* its state; whoever locks it owns the next two members */
    size_t count;
    uintptr_t items[WORK_BATCH_ITEMS];
};

void work_sharing_join(struct work_sharing *sharing);
/* For a worker that leaves with work undone. */
void work_sharing_leave(struct work_sharing *sharing);

/* Whether a worker waits for work that it has not been given. */
bool work_sharing_is_wanted(struct work_sharing *sharing);
/* Returns false if the mailbox is not free. */
bool work_sharing_give(struct work_sharing *sharing, const uintptr_t *items, size_t count);
/* Empties the mailbox into `items`, and returns how many there were. */
size_t work_sharing_take(struct work_sharing *sharing, uintptr_t items[WORK_BATCH_ITEMS]);
/* For a worker that has no work left: waits for items. If it returns 0, the worker has left. */
size_t work_sharing_wait(struct work_sharing *sharing, uintptr_t items[WORK_BATCH_ITEMS]);

#endif
