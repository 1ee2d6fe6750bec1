/* Lists libgc's blocks for a snapshot. This runs only in a forked copy, whose other threads are
 * gone, so it calls nothing that takes libgc's lock. */
#include "runtime/adapters/boehm/real_libgc.h"

#include <sys/param.h>

enum { PAGE_BYTES = 4096, GRANULE_BYTES = 16 };
enum { KIND_ATOMIC, KIND_NORMAL, KIND_UNCOLLECTABLE, KIND_ATOMIC_UNCOLLECTABLE };

static struct libgc_blocks run_at(uintptr_t start)
{
    size_t bytes = 0;
    int kind = libgc.GC_get_kind_and_size((void *)start, &bytes);
    /* In a build without that kind, its number goes to the first of the program's own. */
    bool is_both = kind == KIND_ATOMIC_UNCOLLECTABLE && libgc.GC_malloc_atomic_uncollectable;
    struct libgc_blocks run = {
        .start = start,
        .block_bytes = roundup(bytes, GRANULE_BYTES),
        .count = 1,
        .is_leaf = kind == KIND_ATOMIC || is_both,
        .is_root = kind == KIND_UNCOLLECTABLE || is_both,
    };
    if (run.block_bytes > 0 && run.block_bytes < PAGE_BYTES)
        run.count = PAGE_BYTES / run.block_bytes;
    return run;
}

void libgc_list_blocks(struct libgc_listing *listing)
{
    if (!libgc.watched || !libgc.GC_get_kind_and_size)
        return;
    listing->used_bytes = libgc.GC_get_heap_size() - libgc.GC_get_free_bytes();
    listing->libgc = libgc.its_code.start;
    void *push_roots = libgc.GC_get_push_other_roots ? libgc.GC_get_push_other_roots() : NULL;
    listing->has_hidden_roots = push_roots && !range_holds(libgc.its_code, (uintptr_t)push_roots);

    for (listing->run_count = 0;
         listing->next < listing->end && listing->run_count < LIBGC_LISTING_RUNS;) {
        uint64_t bytes = PAGE_BYTES;
        if ((uintptr_t)libgc.GC_base((void *)listing->next) == listing->next) {
            struct libgc_blocks run = listing->runs[listing->run_count++] = run_at(listing->next);
            bytes = run.block_bytes > PAGE_BYTES ? roundup(run.block_bytes, PAGE_BYTES) : bytes;
        }
        listing->next += bytes;
    }
}
