#include "runtime/gc/watch.h"

#include "runtime/gc/minor.h"

void watch_add(struct memgc_heap *heap, struct watch *watch, void *object,
               const struct watcher *watcher)
{
    struct watch **list = heap_is_young(heap, object) ? &heap->watches.young : &heap->watches.old;
    *watch = (struct watch){*list, object, watcher};
    *list = watch;
}

void watches_sweep_young(struct mutator *leader)
{
    struct memgc_heap *heap = leader->heap;
    while (heap->watches.young) {
        struct watch *watch = heap->watches.young;
        heap->watches.young = watch->next;
        void *survivor = minor_survivor(heap, watch->object);
        if (survivor) {
            watch_add(heap, watch, survivor, watch->watcher);
            watch->watcher->promoted(leader, watch);
        } else {
            watch->watcher->died(leader, watch);
        }
    }
}

bool watches_sweep_some(struct mutator *leader, struct quota *quota)
{
    struct watches *watches = &leader->heap->watches;
    while (*watches->cursor && quota_take(quota)) {
        struct watch *watch = *watches->cursor;
        if (space_is_marked(&leader->heap->space, watch->object)) {
            watches->cursor = &watch->next;
        } else {
            *watches->cursor = watch->next;
            watch->watcher->died(leader, watch);
        }
    }
    return !*watches->cursor;
}

void watches_filter(struct memgc_heap *heap, const struct watcher *watcher,
                    bool (*keep)(struct watch *watch, void *context), void *context)
{
    struct watch **lists[] = {&heap->watches.young, &heap->watches.old};
    for (size_t i = 0; i < 2; i++) {
        for (struct watch **link = lists[i]; *link;) {
            struct watch *watch = *link, *next = watch->next;
            if (watch->watcher != watcher || keep(watch, context)) {
                link = &watch->next;
                continue;
            }
            *link = next;
            if (heap->watches.cursor == &watch->next)
                heap->watches.cursor = link;
        }
    }
}
