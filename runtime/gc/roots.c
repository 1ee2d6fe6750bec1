#include "runtime/gc/roots.h"

#include "runtime/gc/heap.h"

#include <errno.h>

/* Stores to `object` go through the barrier, so a minor collection need not look at every handle.
 * A remembered set may therefore still name the slot of one that is freed. */
struct memgc_handle {
    struct memgc_handle *next, **back;
    const char *name;
    void *object;
};

struct scanner {
    struct scanner *next;
    const char *name;
    memgc_scanner *scan;
    void *context;
};

void memgc_roots_full_(void)
{
    os_fatal("too many variables are rooted: is a scope never closed?");
}

struct memgc_handle *memgc_handle_new(struct memgc_mutator *mutator, const char *name, void *object)
{
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    struct roots *roots = &heap->roots;
    heap_lock(heap);
    struct memgc_handle *handle = slab_take(&roots->handle_records, sizeof *handle);
    if (handle) {
        *handle = (struct memgc_handle){roots->handles, &roots->handles, name ? name : "", NULL};
        if (handle->next)
            handle->next->back = &handle->next;
        roots->handles = handle;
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
    memgc_store_slow_(mutator, &handle->object, object);
}

void memgc_handle_free(struct memgc_mutator *mutator, struct memgc_handle *handle)
{
    if (!handle)
        return;
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    memgc_handle_set(mutator, handle, NULL);
    heap_lock(heap);
    *handle->back = handle->next;
    if (handle->next)
        handle->next->back = handle->back;
    handle->name = NULL;
    slab_give(&heap->roots.handle_records, handle);
    heap_unlock(heap);
}

int memgc_scanner_add(struct memgc_mutator *mutator, const char *name, memgc_scanner *scan,
                      void *context)
{
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    heap_lock(heap);
    struct scanner *scanner = slab_take(&heap->roots.scanner_records, sizeof *scanner);
    if (scanner) {
        *scanner = (struct scanner){heap->roots.scanners, name ? name : "", scan, context};
        heap->roots.scanners = scanner;
    }
    heap_unlock(heap);
    return scanner ? 0 : -ENOMEM;
}

int memgc_scanner_remove(struct memgc_mutator *mutator, memgc_scanner *scan, void *context)
{
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    heap_lock(heap);
    struct scanner **link = &heap->roots.scanners;
    while (*link && ((*link)->scan != scan || (*link)->context != context))
        link = &(*link)->next;
    struct scanner *scanner = *link;
    if (scanner) {
        *link = scanner->next;
        slab_give(&heap->roots.scanner_records, scanner);
    }
    heap_unlock(heap);
    return scanner ? 0 : -ENOENT;
}

void memgc_visit(struct memgc_visitor *visitor, void *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        visitor->visit(visitor, (reference *)slots + i);
}

void roots_visit_locals(struct mutator *mutator, struct memgc_visitor *visitor)
{
    visitor->name = NULL;
    for (void **local = mutator->locals; local < mutator->inline_part.roots_top_; local++)
        visitor->visit(visitor, *local);
    memgc_visit(visitor, mutator->held, mutator->held_count);
}

void roots_visit_handles(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    for (struct memgc_handle *handle = heap->roots.handles; handle; handle = handle->next) {
        visitor->name = handle->name;
        visitor->visit(visitor, &handle->object);
    }
}

void roots_visit_scanners(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    for (struct scanner *scanner = heap->roots.scanners; scanner; scanner = scanner->next) {
        visitor->name = scanner->name;
        scanner->scan(visitor, scanner->context);
    }
}

void roots_visit_all(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    roots_visit_handles(heap, visitor);
    roots_visit_scanners(heap, visitor);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        roots_visit_locals(mutator, visitor);
    finalizers_visit_due(heap, visitor);
}

void roots_free(struct roots *roots)
{
    slab_free(&roots->handle_records);
    slab_free(&roots->scanner_records);
}
