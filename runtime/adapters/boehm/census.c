/* Lists libgc's blocks for a snapshot. This runs only in a forked copy, whose other threads are
 * gone, so it calls nothing that takes libgc's lock. */
#include "runtime/adapters/boehm/census.h"

#include "runtime/adapters/boehm/libgc.h"

enum { PAGE_BYTES = 4096, GRANULE_BYTES = 16 };
enum { KIND_ATOMIC, KIND_NORMAL, KIND_UNCOLLECTABLE, KIND_ATOMIC_UNCOLLECTABLE };

static uint64_t round_up(uint64_t number, uint64_t unit)
{
    return (number + unit - 1) & -unit;
}

static struct libgc_blocks run_at(uintptr_t start)
{
    size_t bytes = 0;
    int kind = libgc.GC_get_kind_and_size((void *)start, &bytes);
    /* In a build without that kind, its number goes to the first of the program's own. */
    bool is_both = kind == KIND_ATOMIC_UNCOLLECTABLE && libgc.GC_malloc_atomic_uncollectable;
    struct libgc_blocks run = {
        .start = start,
        .block_bytes = round_up(bytes, GRANULE_BYTES),
        .count = 1,
        .is_leaf = kind == KIND_ATOMIC || is_both,
        .is_root = kind == KIND_UNCOLLECTABLE || is_both,
    };
    if (run.block_bytes > 0 && run.block_bytes < PAGE_BYTES)
        run.count = PAGE_BYTES / run.block_bytes;
    return run;
}

void boehm_take_census(struct libgc_listing *census)
{
    if (!libgc.watched || !libgc.GC_get_kind_and_size)
        return;
    census->used_bytes = libgc.GC_get_heap_size() - libgc.GC_get_free_bytes();
    census->libgc = libgc.its_code.start;
    void *pusher = libgc.GC_get_push_other_roots ? libgc.GC_get_push_other_roots() : NULL;
    census->has_hidden_roots = pusher && !extent_holds(libgc.its_code, (uintptr_t)pusher);

    for (census->run_count = 0;
         census->next < census->end && census->run_count < LIBGC_LISTING_RUNS;) {
        uint64_t bytes = PAGE_BYTES;
        if ((uintptr_t)libgc.GC_base((void *)census->next) == census->next) {
            struct libgc_blocks run = census->runs[census->run_count++] = run_at(census->next);
            bytes = run.block_bytes > PAGE_BYTES ? round_up(run.block_bytes, PAGE_BYTES) : bytes;
        }
        census->next += bytes;
    }
}
