/* Calls the functions that the allocator has under names of its own. The weak references to those
 * of other allocators must stay null. In each round, each site makes a block of 1,000 bytes. */
#include <stdio.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK void dallocx(void *block, int flags);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_realloc(void *block, size_t size);
WEAK void *tc_new(size_t size);
WEAK int tc_posix_memalign(void **block, size_t alignment, size_t size);
WEAK void tc_free(void *block);
WEAK void tc_delete(void *block);
WEAK void *mi_malloc(size_t size);
WEAK void *mi_calloc(size_t count, size_t size);
WEAK void *mi_reallocn(void *block, size_t count, size_t size);
WEAK void mi_free(void *block);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc_aligned(void *heap, size_t size, size_t alignment);
WEAK void mi_heap_destroy(void *heap);

enum { BYTES = 1000 };
static void *volatile block;
static void *heap;

#define SITE(name, ...)                                   \
    __attribute__((noinline)) static void by_##name(void) \
    {                                                     \
        __VA_ARGS__;                                      \
        block = NULL;                                     \
    }

SITE(mallocx, dallocx(mallocx(BYTES, 0), 0))
SITE(rallocx, free(rallocx(block, BYTES, 0)))
SITE(xallocx, xallocx(block, BYTES, 0, 0), free(block))
SITE(malloc, block = malloc(BYTES), mi_free ? mi_free(block) : free(block))
SITE(tc_malloc, free(tc_malloc(BYTES)))
SITE(tc_realloc, tc_free(tc_realloc(block, BYTES)))
SITE(tc_new, tc_delete(tc_new(BYTES)))
SITE(tc_posix_memalign, void *stored, *freed = tc_posix_memalign(&stored, 64, BYTES) ? 0 : stored;
     tc_free(freed))
SITE(mi_malloc, free(mi_malloc(BYTES)))
SITE(mi_calloc, mi_free(mi_calloc(10, BYTES / 10)))
SITE(mi_reallocn, mi_free(mi_reallocn(block, 10, BYTES / 10)))
SITE(mi_heap, block = mi_heap_malloc_aligned(heap, BYTES, 512))

static void run_round(void)
{
    by_malloc();
    if (mallocx && rallocx && xallocx && dallocx) {
        by_mallocx();
        block = mallocx(8, 0);
        by_rallocx();
        block = mallocx(BYTES - 8, 0);
        by_xallocx();
    }
    if (tc_malloc && tc_realloc && tc_new && tc_posix_memalign && tc_free && tc_delete) {
        by_tc_malloc();
        block = tc_malloc(8);
        by_tc_realloc();
        by_tc_new();
        by_tc_posix_memalign();
    }
    if (mi_malloc && mi_calloc && mi_reallocn && mi_free && mi_heap_malloc_aligned) {
        by_mi_malloc();
        by_mi_calloc();
        block = mi_malloc(8);
        by_mi_reallocn();
        by_mi_heap();
    }
}

int main(int argc, char **argv)
{
    printf("%d %d %d\n", mallocx != NULL, tc_malloc != NULL, mi_malloc != NULL);
    heap = mi_heap_new ? mi_heap_new() : NULL;
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        run_round();
    if (heap && mi_heap_destroy)
        mi_heap_destroy(heap);
    return 0;
}
