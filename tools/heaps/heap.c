#include "tools/heaps/heap.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>

static const struct heap_walker *const walkers[] = {
#define HEAP(name) &name##_walker,
#include "tools/heaps/heaps.def"
#undef HEAP
};

char *heap_walk(struct heap *heap, enum allocator allocator)
{
    bool has_roots = false;
    for (size_t i = 0; i < LENGTH_OF(walkers); i++) {
        const struct heap_walker *walker = walkers[i];
        if (walker->allocator != allocator || !walker->is_present(heap))
            continue;
        heap->is_found = true;
        heap->blocks.grain_bytes = walker->grain_bytes;
        char *problem = walker->walk(heap);
        if (problem)
            return problem;
        has_roots |= walker->adds_roots;
    }
    block_index_finish(&heap->blocks);
    if (heap->is_found && !has_roots) {
        root_set_add_variables(&heap->roots, heap->layout, &heap->own, NULL);
        root_set_add_mappings(&heap->roots, heap->layout, &heap->own);
        heap->unreached_path = heap->layout->target->doubt;
    }
    return NULL;
}

char *heap_lacks_walker(const struct heap *heap, enum allocator allocator)
{
    const struct modules *modules = heap->layout->target->modules;
    const struct module *module =
        heap->function ? modules_at(modules, heap->function) : modules->program;
    return must_format("its %s is that of %s, whose heap cannot be searched: run it without that "
                       "allocator, or with one that memgc-malloc(7) lists",
                       allocator_traits(allocator)->name,
                       module ? basename(module->path) : "an unknown library");
}

void heap_free(struct heap *heap)
{
    block_index_free(&heap->blocks);
    spans_free(&heap->own);
    root_set_free(&heap->roots);
}

char *heap_compare_total(const char *what, uint64_t found, const char *who, uint64_t counted)
{
    if (found == counted)
        return NULL;
    return must_format("the heap is corrupted or was changing: a walk finds %" PRIu64
                       " %s, and %s counts %" PRIu64,
                       found, what, who, counted);
}

/* To meet a block that is free already also ends a list that runs in a circle. */
char *heap_free_list(struct heap *heap, const char *who, uint64_t first, uint64_t *length)
{
    for (uint64_t block = first; block != 0; block = target_word(heap->layout->target, block)) {
        uint32_t number = block_index_find_start(&heap->blocks, block);
        if (number == NO_BLOCK || heap->blocks.kinds[number] == BLOCK_FREE)
            return must_format(
                "one of %s's lists of free blocks breaks off: the heap was changing, "
                "or a block was freed twice or written to when free",
                who);
        heap->blocks.kinds[number] = BLOCK_FREE;
        ++*length;
    }
    return NULL;
}

/* Locks use the plain operations on a futex. Conditions and semaphores wait with a bit set. */
static bool may_be_in_allocator(const struct target_thread *thread)
{
    long call = thread->registers.system_call;
    if (call == SYS_futex)
        return ((int)thread->registers.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
    return !thread->exit_function &&
           (call < 0 || call == SYS_madvise || call == SYS_mmap || call == SYS_munmap);
}

static void keep_block(struct block_index *blocks, uint64_t address)
{
    uint32_t number = block_index_find_start(blocks, address);
    if (number != NO_BLOCK && blocks->kinds[number] == BLOCK_USED)
        blocks->kinds[number] = BLOCK_ROOT;
}

void heap_keep_changing_blocks(struct heap *heap,
                               uint64_t (*block_of)(const void *context, uint64_t word),
                               const void *context)
{
    enum { ALLOCATOR_FRAMES_BYTES = 2048 };
    struct target *target = heap->layout->target;
    for (size_t i = 0; i < target->thread_count; i++) {
        const struct machine_view *view = &target->threads[i].registers;
        if (!may_be_in_allocator(&target->threads[i]))
            continue;
        for (size_t j = 0; j < view->dwarf_count; j++)
            keep_block(&heap->blocks, block_of(context, view->dwarf[j]));
        for (uint64_t offset = 0; offset < ALLOCATOR_FRAMES_BYTES; offset += WORD_BYTES)
            keep_block(&heap->blocks, block_of(context, target_word(target, view->sp + offset)));
    }
}

void heap_note_walked(struct heap *heap, uint64_t address)
{
    const struct process_layout *layout = heap->layout;
    const struct data_segment *data = SPAN_ABOVE(layout->segments, layout->segment_count, address);
    struct module *modules = layout->target->modules->items;
    modules[data->module - modules].has_walked_malloc = true;
}
