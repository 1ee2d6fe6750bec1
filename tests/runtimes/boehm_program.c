/* A program on libgc, with a mode for each thing that the Boehm adapter must get right. Each prints
 * what it saw, as names and numbers. */
#define GC_THREADS
#include <gc.h>
#include <gc/gc_mark.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each site allocates 100,000 blocks of 64 bytes. libgc adds a byte to a request. */
enum { BLOCKS = 100 * 1000, BLOCK_BYTES = 64, REQUEST = BLOCK_BYTES - 1 };

#define SITE __attribute__((noinline)) static

static void **kept_list;
static void *volatile latest;

SITE void site_kept(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        void **link = GC_malloc(REQUEST);
        *link = kept_list;
        GC_ptr_store_and_dirty(&kept_list, link);
    }
}

SITE void site_garbage(void)
{
    for (int i = 0; i < BLOCKS; i++)
        latest = GC_malloc_atomic(REQUEST);
}

SITE void site_freed(void)
{
    for (int i = 0; i < BLOCKS; i++)
        GC_free(GC_malloc_uncollectable(BLOCK_BYTES));
}

SITE void site_inline(void)
{
    for (int taken = 0; taken < BLOCKS;)
        for (void *list = GC_malloc_many(REQUEST); list; list = GC_NEXT(list))
            taken++;
}

SITE void *site_resized(void *block)
{
    return latest = GC_realloc(block, REQUEST);
}

static void *churn(void *unused)
{
    site_garbage();
    site_freed();
    site_inline();
    for (int i = 0; i < BLOCKS; i++)
        site_resized(site_resized(GC_malloc(1)));
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        if (pthread_create(&threads[i], NULL, churn, NULL) != 0)
            abort();
    site_kept();
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
}

enum { FINALISED_BLOCKS = 1000 };

static int finalised;
static void **revived;
static GC_hidden_pointer links[FINALISED_BLOCKS];

static void revive(void *block, void *unused)
{
    (void)unused;
    finalised++;
    *(void **)block = revived;
    revived = block;
}

SITE void site_revived(void)
{
    for (int i = 0; i < FINALISED_BLOCKS; i++) {
        void *block = GC_malloc(REQUEST);
        GC_register_finalizer(block, revive, NULL, NULL, NULL);
        links[i] = GC_HIDE_POINTER(block);
        GC_general_register_disappearing_link((void **)&links[i], block);
    }
}

static jmp_buf escape;

static void jump_out(void *block, void *unused)
{
    (void)block;
    (void)unused;
    longjmp(escape, 1);
}

static void run_finalisers(void)
{
    site_revived();
    GC_gcollect();
    GC_invoke_finalizers();
    int cleared = 0;
    for (int i = 0; i < FINALISED_BLOCKS; i++)
        cleared += links[i] == 0;
    printf("finalised %d\ncleared %d\n", finalised, cleared);

    /* Leaves an allocator by way of a finaliser. */
    if (setjmp(escape) == 0)
        for (;;)
            GC_register_finalizer(GC_malloc(REQUEST), jump_out, NULL, NULL, NULL);
    GC_set_finalize_on_demand(1);
    site_garbage();
}

static int collections_heard;

static void listen(GC_EventType event)
{
    collections_heard += event == GC_EVENT_RECLAIM_END;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (GC_get_on_collection_event() != NULL)
        return EXIT_FAILURE;
    GC_set_on_collection_event(listen);
    GC_INIT();
    if (strcmp(mode, "incremental") == 0)
        GC_enable_incremental();

    if (strcmp(mode, "finalisers") == 0) {
        run_finalisers();
    } else if (strcmp(mode, "threads") == 0) {
        run_threads();
    } else {
        site_kept();
        churn(NULL);
    }
    GC_gcollect();
    printf("collections %lu\nheard %d\nheap_bytes %zu\n", GC_get_gc_no(), collections_heard,
           GC_get_heap_size());
    return EXIT_SUCCESS;
}
