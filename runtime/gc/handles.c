/* Handles. Stores to them go through the barrier, so a minor collection need not look at them, and
 * marking may do so in any slice. */
#include "runtime/gc/roots.h"

#include "runtime/gc/heap.h"
#include "runtime/gc/list.h"

/* A remembered set may still point at `object` after the handle is freed, so freeing clears it and
 * leaves it readable. */
struct memgc_handle {
    struct memgc_handle *next, **back;
    const char *name;
    void *object;
};

struct memgc_handle *memgc_handle_new(struct memgc_mutator *mutator, const char *name, void *object)
{
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    struct heap_roots *roots = &heap->roots;
    heap_lock(heap);
    struct memgc_handle *handle = slab_take(&roots->handle_records, sizeof *handle);
    if (handle) {
        *handle = (struct memgc_handle){.name = name ? name : ""};
        LIST_PUSH(&roots->handles, handle);
    }
    heap_unlock(heap);
    if (handle)
        memgc_handle_set(mutator, handle, object);
    return handle;
}

static void check_handle(const struct memgc_handle *handle)
{
    if (!handle->name)
        os_fatal("a handle is used after it was freed");
}

void *memgc_handle_get(const struct memgc_handle *handle)
{
    check_handle(handle);
    return handle->object;
}

void memgc_handle_set(struct memgc_mutator *mutator, struct memgc_handle *handle, void *object)
{
    check_handle(handle);
    memgc_store_watched_(mutator, &handle->object, object);
}

void memgc_handle_free(struct memgc_mutator *mutator, struct memgc_handle *handle)
{
    if (!handle)
        return;
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    memgc_handle_set(mutator, handle, NULL);
    heap_lock(heap);
    if (heap->roots.unshaded_handles == handle)
        heap->roots.unshaded_handles = handle->next;
    LIST_UNLINK(handle);
    handle->name = NULL;
    slab_give(&heap->roots.handle_records, handle);
    heap_unlock(heap);
}

void roots_visit_handles(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    for (struct memgc_handle *handle = heap->roots.handles; handle; handle = handle->next) {
        visitor->name = handle->name;
        visitor->visit(visitor, &handle->object);
    }
}

bool handles_shade_some(struct memgc_heap *heap, struct memgc_visitor *shader, struct quota *quota)
{
    struct heap_roots *roots = &heap->roots;
    while (roots->unshaded_handles && quota_take(quota)) {
        shader->visit(shader, &roots->unshaded_handles->object);
        roots->unshaded_handles = roots->unshaded_handles->next;
        roots->sliced_words += sizeof(struct memgc_handle) / WORD_BYTES;
    }
    return !roots->unshaded_handles;
}
