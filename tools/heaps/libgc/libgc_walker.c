/* Finds the blocks of libgc's heap, and the roots that the program has registered with it.
 *
 * libgc hands out whole pages. Each run of them has a header on the side, and a chain of indexes,
 * in order of address, leads to the headers. This is the layout of versions 7.2 to 8.2. The runs
 * are checked against libgc's own total. */
#include "tools/heaps/heap.h"

#include "tools/support/memory.h"

#include <stdlib.h>

enum { GRAIN_BYTES = 16, INDEX_PAGES = 1024, INDEX_BYTES = INDEX_PAGES * TARGET_PAGE_BYTES };

/* libgc's `bottom_index`. In the place of a header, a page inside a run has a small number. */
struct page_index {
    uint64_t headers[INDEX_PAGES];
    uint64_t next, previous;
    uint64_t key; /* its first address, over INDEX_BYTES */
};

/* The beginning of its `hblkhdr`. */
struct run_header {
    uint64_t next, previous, start;
    uint8_t kind, flags;
    uint64_t bytes;      /* of each block, or of a free run */
    uint64_t descriptor; /* says which words to follow; 0 for none */
};

enum { RUN_IS_FREE = 4, KIND_UNCOLLECTABLE = 2, KIND_ATOMIC_UNCOLLECTABLE = 3 };

struct libgc_heap {
    struct heap *heap;
    struct target *target;
    struct module *module;
    bool has_atomic_uncollectable; /* if not, that kind's number goes to one of the program's */
    uint64_t end, bytes;           /* of the runs so far */
};

static struct module *find_module(const struct modules *modules)
{
    struct module *library = modules_named(modules, "libgc.so");
    return library ?: module_symbol(modules->program, "GC_gcollect") ? modules->program : NULL;
}

/* Whether it is the first of a chain, and leads to a header that names its own page. */
static bool is_first_index(struct target *target, uint64_t address)
{
    struct page_index index;
    uint64_t key = target_word(target, address + offsetof(struct page_index, key));
    if (key == 0 || key >> 32 != 0 ||
        target_word(target, address + offsetof(struct page_index, previous)) != 0 ||
        !target_read(target, address, &index, sizeof index))
        return false;
    for (size_t tried = 0; tried < 8; tried++) {
        for (uint64_t i = 0; i < INDEX_PAGES; i++)
            if (index.headers[i] >= TARGET_PAGE_BYTES &&
                target_word(target, index.headers[i] + offsetof(struct run_header, start)) ==
                    index.key * INDEX_BYTES + i * TARGET_PAGE_BYTES)
                return true;
        /* The header of a run that was never used may name no page. */
        if (!target_read(target, index.next, &index, sizeof index))
            break;
    }
    return false;
}

/* 0 until libgc has been started. */
static uint64_t find_first_index(const struct process_layout *layout, const struct module *libgc)
{
    for (uint64_t at = 0; process_layout_next_word(layout, libgc, &at);) {
        uint64_t address = target_word(layout->target, at);
        const struct region *region = target_region_at(layout->target, address);
        if (region && region->is_anonymous && is_first_index(layout->target, address))
            return address;
    }
    return 0;
}

static enum block_kind kind_of(const struct libgc_heap *libgc, const struct run_header *run)
{
    static const enum block_kind kinds[2][2] = {{BLOCK_USED, BLOCK_LEAF},
                                                {BLOCK_ROOT, BLOCK_ROOT_LEAF}};
    bool is_root = run->kind == KIND_UNCOLLECTABLE ||
                   (run->kind == KIND_ATOMIC_UNCOLLECTABLE && libgc->has_atomic_uncollectable);
    return run->flags & RUN_IS_FREE ? BLOCK_FREE : kinds[is_root][run->descriptor == 0];
}

/* The unused end of a run is added as a free block, so that neighbouring runs make one extent. */
static bool add_run(struct libgc_heap *libgc, uint64_t start, uint64_t header)
{
    struct block_index *blocks = &libgc->heap->blocks;
    struct run_header run;
    if (!target_peek(libgc->target, header, &run, sizeof run) || start < libgc->end ||
        run.bytes == 0 || run.bytes >> 47 != 0 ||
        !target_region_at(libgc->target, start + run.bytes - 1))
        return false;
    uint64_t block_bytes = roundup(run.bytes, GRAIN_BYTES);
    uint64_t run_bytes = roundup(run.bytes, TARGET_PAGE_BYTES), left = run_bytes;
    if (start != libgc->end)
        block_index_begin_extent(blocks, start, 0);
    for (; left >= block_bytes; left -= block_bytes)
        block_index_append(blocks, block_bytes, kind_of(libgc, &run));
    if (left > 0)
        block_index_append(blocks, left, BLOCK_FREE);
    uint64_t header_page = header & -(uint64_t)TARGET_PAGE_BYTES;
    spans_add(&libgc->heap->own, (struct span){header_page, header_page + TARGET_PAGE_BYTES});
    libgc->end = start + run_bytes;
    libgc->bytes += run_bytes;
    return true;
}

static bool list_blocks(struct libgc_heap *libgc, uint64_t address)
{
    struct page_index index;
    for (uint64_t last_key = 0; address != 0; address = index.next, last_key = index.key) {
        if (!target_read(libgc->target, address, &index, sizeof index) || index.key <= last_key)
            return false;
        spans_add(&libgc->heap->own, (struct span){address, address + sizeof index});
        for (uint64_t i = 0; i < INDEX_PAGES; i++)
            if (index.headers[i] >= TARGET_PAGE_BYTES &&
                !add_run(libgc, index.key * INDEX_BYTES + i * TARGET_PAGE_BYTES, index.headers[i]))
                return false;
    }
    return true;
}

/* A free block is small, and has a link in its first word. Unless it is a leaf, the rest is zeros.
 */
static bool may_be_free(const struct libgc_heap *libgc, uint32_t number)
{
    struct block_index *blocks = &libgc->heap->blocks;
    struct span span = block_index_get(blocks, number).span;
    enum block_kind kind = blocks->kinds[number];
    if (kind == BLOCK_FREE || span.end - span.start > TARGET_PAGE_BYTES / 2)
        return false;
    for (uint64_t at = span.start + WORD_BYTES;
         kind != BLOCK_LEAF && kind != BLOCK_ROOT_LEAF && at < span.end; at += WORD_BYTES)
        if (target_word(libgc->target, at) != 0)
            return false;
    return true;
}

/* The heads of the free lists are among libgc's variables. Those that other threads than the first
 * keep for themselves are not, and their few blocks pass for ones in use. */
static void mark_free_lists(const struct libgc_heap *libgc)
{
    struct block_index *blocks = &libgc->heap->blocks;
    for (uint64_t at = 0; process_layout_next_word(libgc->heap->layout, libgc->module, &at);) {
        uint64_t block = target_word(libgc->target, at);
        /* The tables of the heap's sections point to the starts of pages, whatever is there. */
        if (block % TARGET_PAGE_BYTES == 0)
            continue;
        for (uint32_t number; (number = block_index_find_start(blocks, block)) != NO_BLOCK &&
                              may_be_free(libgc, number);
             block = target_word(libgc->target, block))
            blocks->kinds[number] = BLOCK_FREE;
    }
}

/* The size of the heap is among libgc's variables, at a place that changes with its build. */
static bool has_total(const struct libgc_heap *libgc)
{
    for (uint64_t at = 0; process_layout_next_word(libgc->heap->layout, libgc->module, &at);)
        if (target_word(libgc->target, at) == libgc->bytes)
            return true;
    return false;
}

static bool has_hidden_roots(const struct libgc_heap *libgc)
{
    uint64_t hook = module_symbol(libgc->module, "GC_push_other_roots");
    uint64_t function = target_word(libgc->target, hook);
    return !hook || (function && !span_holds(libgc->module->span, function));
}

/* libgc keeps each range of GC_add_roots() in its data as four words: the start, the end, a link
 * and a flag. Whatever else looks like that only adds roots. */
static void add_registered_roots(struct heap *heap, const struct module *libgc)
{
    struct target *target = heap->layout->target;
    const struct data_segment *data;
    for (uint64_t at = 0; (data = process_layout_next_word(heap->layout, libgc, &at));) {
        struct span range = {target_word(target, at), target_word(target, at + 8)}, gap;
        uint64_t link = target_word(target, at + 16);
        if (range.start >= range.end || (link != 0 && !span_holds(data->span, link)) ||
            (uint32_t)target_word(target, at + 24) != 0 || !target_covers(target, range) ||
            block_index_find(&heap->blocks, range.start, NULL) != NO_BLOCK ||
            block_index_find(&heap->blocks, range.end - 1, NULL) != NO_BLOCK)
            continue;
        while (spans_next_gap(&heap->layout->known, &range, &gap))
            root_set_add(&heap->roots,
                         (struct root_group){ROOT_MAPPING, RANK_MAPPINGS, .span = gap});
    }
}

static char *walk(struct heap *heap)
{
    struct target *target = heap->layout->target;
    struct module *module = find_module(target->modules);
    struct libgc_heap libgc = {heap, target, module,
                               .has_atomic_uncollectable =
                                   module_symbol(module, "GC_malloc_atomic_uncollectable")};
    if (!list_blocks(&libgc, find_first_index(heap->layout, module)) || !has_total(&libgc))
        return must_strdup("libgc's blocks do not add up: its heap is corrupted or was changing");
    block_index_finish(&heap->blocks);
    /* Linked into the program, its variables cannot be told from the program's. */
    if (!module_is_program(module))
        mark_free_lists(&libgc);
    root_set_add_variables(&heap->roots, heap->layout, &heap->own, module);
    add_registered_roots(heap, module);
    heap->is_collected = true;
    if (has_hidden_roots(&libgc))
        heap->unreached_path = "(garbage, or held by a root that the program marks by itself)";
    return NULL;
}

static bool is_present(const struct heap *heap)
{
    return find_first_index(heap->layout, find_module(heap->layout->target->modules)) != 0;
}

const struct heap_walker libgc_walker = {
    .name = "libgc",
    .allocator = ALLOCATOR_BOEHM,
    .grain_bytes = GRAIN_BYTES,
    .is_present = is_present,
    .walk = walk,
    .adds_roots = true,
};
