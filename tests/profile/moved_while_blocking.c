/* While one thread waits inside a promotion callback, another collects, and must deliver the death
 * of a different block without waiting for it. Later it delivers the first block's death too. */
#include <memgc.h>
#include <memgc/profile.h>

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum act { SET_UP, T2_BEGINS, T2_PROMOTES, T2_MAY_FINISH, T2_HAS_FINISHED, THE_END };

static const struct memgc_type array_type = MEMGC_ARRAY("array", MEMGC_REFS);

static struct memgc_heap *heap;
static _Atomic enum act act;

/* It polls, so the waiting thread could take callbacks that are not meant for it. */
static void await(struct memgc_mutator *mutator, enum act awaited)
{
    for (; act < awaited; sched_yield())
        memgc_poll(mutator);
}

static bool allocated(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                      void **data, void *context)
{
    (void)mutator, (void)context;
    *data = allocation->words == 1 ? "minor" : "major";
    printf("    %s alloc\n", (const char *)*data);
    return true;
}

static bool promote(struct memgc_mutator *mutator, void **data, void *context)
{
    (void)context;
    puts("    promoting...");
    act = T2_PROMOTES;
    await(mutator, T2_MAY_FINISH);
    puts("    ...done promoting");
    *data = "promoted";
    return true;
}

static void dealloc_major(struct memgc_mutator *mutator, void *data, void *context)
{
    (void)mutator, (void)context;
    printf("    major dealloc: %s block\n", (const char *)data);
}

static struct memgc_mutator *attach(void)
{
    struct memgc_mutator *mutator;
    if (memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    return mutator;
}

static void *second_thread(void *unused)
{
    struct memgc_mutator *mutator = attach();
    await(mutator, T2_BEGINS);
    puts("T2: alloc");
    void *small = memgc_new_array(mutator, &array_type, 1);
    memgc_root(mutator, &small);
    puts("T2: minor GC");
    memgc_collect(mutator, MEMGC_MINOR);
    small = NULL;
    puts("T2: done");
    act = T2_HAS_FINISHED;
    await(mutator, THE_END);
    memgc_detach(mutator);
    return unused;
}

int main(void)
{
    if (memgc_heap_create(NULL, &heap) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    struct memgc_mutator *mutator = attach();
    struct memgc_tracker tracker = {.size = sizeof tracker,
                                    .rate = 1,
                                    .alloc_minor = allocated,
                                    .alloc_major = allocated,
                                    .promote = promote,
                                    .dealloc_major = dealloc_major};
    pthread_t thread;
    if (pthread_create(&thread, NULL, second_thread, NULL) != 0 ||
        memgc_profile_start(mutator, &tracker, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start");

    puts("T1: alloc");
    void *big = memgc_new_array(mutator, &array_type, 1000);
    memgc_root(mutator, &big);
    act = T2_BEGINS;
    await(mutator, T2_PROMOTES);
    puts("T1: major GC");
    big = NULL;
    memgc_collect(mutator, MEMGC_FULL);
    act = T2_MAY_FINISH;
    await(mutator, T2_HAS_FINISHED);
    puts("T1: major GC");
    memgc_collect(mutator, MEMGC_FULL);
    puts("T1: done");

    memgc_profile_stop(mutator);
    act = THE_END;
    memgc_detach(mutator);
    pthread_join(thread, NULL);
    memgc_heap_destroy(heap);
}
