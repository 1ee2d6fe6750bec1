/* Memory outside the heap that an object holds. It paces the collector as if it were part of the
 * object, but does not count toward the heap's limit. */
#include "runtime/gc/major.h"

#include "runtime/gc/heap.h"

#include "runtime/gc/mutator.h"

#include <errno.h>
#include <memgc/lifetime.h>

#define MAX_EXTERNAL_BYTES ((size_t)1 << 47)

struct external {
    struct object_watch watch;
    size_t bytes;
};

static size_t words_for(size_t bytes)
{
    return (bytes + WORD_BYTES - 1) / WORD_BYTES;
}

static void count_as_old(struct memgc_heap *heap, const struct external *external)
{
    heap->major.external_words += words_for(external->bytes);
    heap->major.grown_words += words_for(external->bytes);
}

static void promoted(struct mutator *leader, struct object_watch *watch)
{
    count_as_old(leader->heap, (struct external *)watch);
}

static void died(struct mutator *leader, struct object_watch *watch)
{
    struct memgc_heap *heap = leader->heap;
    struct external *external = (struct external *)watch;
    if (!heap_is_young(heap, watch->object))
        heap->major.external_words -= words_for(external->bytes);
    heap->stats.external_bytes -= external->bytes;
    slab_give(&heap->externals, external);
}

static const struct object_watch_callbacks external_callbacks = {promoted, died};

bool external_count_some(struct memgc_heap *heap, struct quota *quota)
{
    struct object_watches *watches = &heap->watches;
    if (heap->major.external_words == 0)
        return true;
    for (; *watches->cursor && quota_take(quota); watches->cursor = &(*watches->cursor)->next) {
        const struct object_watch *watch = *watches->cursor;
        if (watch->callbacks == &external_callbacks && space_is_marked(&heap->space, watch->object))
            heap->major.reachable_words += words_for(((const struct external *)watch)->bytes);
    }
    return !*watches->cursor;
}

static bool declare(struct mutator *self, void *object, size_t bytes)
{
    struct memgc_heap *heap = self->heap;
    heap_lock(heap);
    struct external *external = slab_take(&heap->externals, sizeof *external);
    if (external) {
        external->bytes = bytes;
        object_watch_add(heap, &external->watch, object, &external_callbacks);
        heap->stats.external_bytes += bytes;
        if (!heap_is_young(heap, object))
            count_as_old(heap, external);
        if (nursery_charge(&heap->nursery, words_for(bytes)) || pace_slice_is_owed(heap))
            self->wanted_cause = "outside memory";
    }
    heap_unlock(heap);
    return external != NULL;
}

int memgc_external_add(struct memgc_mutator *mutator, void *object, size_t bytes)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    heap_check_object(self->heap, object, __func__);
    if (bytes > MAX_EXTERNAL_BYTES)
        return -EINVAL;
    if (!declare(self, object, bytes))
        return -ENOMEM;

    mutator_count_allocated(self);
    mutator_count_down(self,
                       (struct sampled_object){object, words_for(bytes), MEMGC_SOURCE_EXTERNAL,
                                               __builtin_return_address(0)});
    mutator_set_limit(self);
    return 0;
}
