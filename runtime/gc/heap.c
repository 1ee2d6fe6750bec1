#include "runtime/gc/heap.h"

#include "runtime/gc/in_place_promotion.h"
#include "runtime/gc/mutator.h"
#include "runtime/gc/registry.h"
#include "runtime/gc/stats.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local char error_text[160];

int heap_fail(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error_text, sizeof error_text, format, arguments);
    va_end(arguments);
    return -error;
}

const char *memgc_error(void)
{
    return error_text;
}

static size_t heap_bytes(const struct options *options)
{
    return sizeof(struct memgc_heap) + options->workers * sizeof(struct worker) +
           observer_heap_bytes;
}

static void heap_free(struct memgc_heap *heap)
{
    for (unsigned i = 0; i < heap->options.workers; i++)
        word_stack_free(&heap->workers[i].grey);
    word_stack_free(&heap->remembered);
    word_table_clear(&heap->changed);
    word_table_clear(&heap->weaks.waiting);
    slab_free(&heap->externals);
    finalizers_free(&heap->finalizers);
    identities_free(&heap->identities);
    roots_free(&heap->roots);
    observer_heap_freed(heap);
    granules_free(&heap->space.granules);
    nursery_free(&heap->nursery);
    os_unmap(heap, heap_bytes(&heap->options));
}

int memgc_heap_create(const struct memgc_options *given, struct memgc_heap **out)
{
    struct options options;
    int error = options_resolve(given, &options);
    if (error)
        return error;
    struct memgc_heap *heap = os_map(heap_bytes(&options));
    if (!heap)
        return heap_fail(ENOMEM, "no memory for a heap");
    heap->options = options;
    heap->values = options.values;
    heap->observer = (struct heap_observer *)&heap->workers[options.workers];
    heap->space.granules.trims_ends = options.limit_bytes != SIZE_MAX;
    pthread_mutex_init(&heap->lock, NULL);
    pthread_mutex_init(&heap->space.promotion_lock, NULL);

    if (!nursery_create(heap))
        error = heap_fail(ENOMEM, "no memory for a nursery of %zu bytes in all, for %u workers",
                          heap->nursery.bytes, heap->options.workers);
    else if (heap->values.outside && !(heap->space.granules.map = os_map(SEGMENT_MAP_BYTES)))
        error = heap_fail(ENOMEM, "no memory for a map of the heap");
    else if (pthread_key_create(&heap->thread_key, mutator_thread_ended) != 0)
        error = heap_fail(ENOMEM, "no thread-specific key is left for a heap");
    if (error) {
        heap_free(heap);
        return error;
    }
    pace_plan(heap, 0);
    observer_heap_created(heap);
    registry_add(heap);
    *out = heap;
    return 0;
}

void memgc_heap_destroy(struct memgc_heap *heap)
{
    if (!heap)
        return;
    registry_remove(heap);
    struct mutator *self = pthread_getspecific(heap->thread_key);
    heap_lock(heap);
    if (mutator_first(heap) != self || (self && mutator_after(self)))
        os_fatal("a heap is destroyed while another thread is attached to it");
    heap_unlock(heap);

    observer_heap_closing(heap);
    if (self)
        mutator_remove(self);
    if (heap->options.print_stats)
        stats_print(heap);
    pthread_key_delete(heap->thread_key);
    heap_free(heap);
}

void heap_check_object(const struct memgc_heap *heap, const void *object, const char *function)
{
    if (!object || value_object(object) != object || !heap_covers(heap, object))
        os_fatal("%s() needs an object of the heap, with no tag or box, and is given %p", function,
                 object);
}

size_t heap_room_bytes(const struct memgc_heap *heap)
{
    /* What is young counts twice: where it is, and where it may be copied to. */
    size_t taken =
        heap->nursery.bytes + heap->nursery.granted_bytes + heap->space.granules.used_bytes;
    return heap->options.limit_bytes - min_size(taken, heap->options.limit_bytes);
}

void heap_publish_runs(struct memgc_heap *heap)
{
    for (unsigned i = 0; i < heap->options.workers; i++)
        space_publish_runs(&heap->workers[i].runs);
}

void heap_each_old_object(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                          void *context)
{
    heap_publish_runs(heap);
    space_each_object(&heap->space, visit, context);
    in_place_each(heap, visit, context);
}
