#include "runtime/gc/object_watch.h"

#include "runtime/gc/minor.h"

void object_watch_add(struct memgc_heap *heap, struct object_watch *watch, void *object,
                      const struct object_watch_callbacks *callbacks)
{
    struct object_watch **list =
        heap_is_young(heap, object) ? &heap->watches.young : &heap->watches.old;
    *watch = (struct object_watch){*list, object, callbacks};
    *list = watch;
}

void object_watches_sweep_young(struct mutator *leader)
{
    struct memgc_heap *heap = leader->heap;
    while (heap->watches.young) {
        struct object_watch *watch = heap->watches.young;
        heap->watches.young = watch->next;
        void *survivor = minor_survivor(heap, watch->object);
        if (survivor) {
            object_watch_add(heap, watch, survivor, watch->callbacks);
            watch->callbacks->promoted(leader, watch);
        } else {
            watch->callbacks->died(leader, watch);
        }
    }
}

bool object_watches_sweep_some(struct mutator *leader, struct quota *quota)
{
    struct object_watches *watches = &leader->heap->watches;
    while (*watches->cursor && quota_take(quota)) {
        struct object_watch *watch = *watches->cursor;
        if (space_is_marked(&leader->heap->space, watch->object)) {
            watches->cursor = &watch->next;
        } else {
            *watches->cursor = watch->next;
            watch->callbacks->died(leader, watch);
        }
    }
    return !*watches->cursor;
}

void object_watches_filter(struct memgc_heap *heap, const struct object_watch_callbacks *callbacks,
                           bool (*keep)(struct object_watch *watch, void *context), void *context)
{
    struct object_watch **lists[] = {&heap->watches.young, &heap->watches.old};
    for (size_t i = 0; i < 2; i++) {
        for (struct object_watch **link = lists[i]; *link;) {
            struct object_watch *watch = *link, *next = watch->next;
            if (watch->callbacks != callbacks || keep(watch, context)) {
                link = &watch->next;
                continue;
            }
            *link = next;
            if (heap->watches.cursor == &watch->next)
                heap->watches.cursor = link;
        }
    }
}
