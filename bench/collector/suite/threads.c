/* threads [THREADS [REQUESTS]]: the threads share out requests. Each builds a list of temporaries
 * and leaves one object in the thread's own cache, where it lives for a while. */
#include "bench/collector/suite/harness.h"

enum { MAX_THREADS = 1024, CACHED = 200000, TEMPORARIES = 20 };

static long threads, requests;
static _Atomic uint64_t check;

static void *serve(void *seed_as_pointer)
{
    allocator *m = memory_attach();
    uint64_t seed = (uintptr_t)seed_as_pointer, evicted = 0;
    size_t slots = CACHED / threads;
    void **cache = gc_new(m, &refs_type, slots), **list = NULL;
    ROOT(m, cache);
    ROOT(m, list);
    for (long left = requests / threads; left > 0; left--) {
        list = NULL;
        for (int i = 0; i < TEMPORARIES; i++) {
            void **link = gc_new(m, &refs_type, 3);
            SET(m, link[0], list);
            list = link;
        }
        size_t at = next_random(&seed) % slots;
        evicted += cache[at] != NULL;
        SET(m, cache[at], gc_new(m, &bytes_type, 120));
    }
    check += evicted;
    memory_detach(m);
    return NULL;
}

int main(int argc, char **argv)
{
    threads = argument(argc, argv, 1, 8);
    requests = argument(argc, argv, 2, 2000000);
    if (threads < 1 || threads > MAX_THREADS)
        errx(EXIT_FAILURE, "expected 1 to %d threads", MAX_THREADS);
    allocator *m = gc_start();
    pthread_t ids[MAX_THREADS];
    for (long i = 0; i < threads; i++)
        if (pthread_create(&ids[i], NULL, serve, (void *)(i + 1)) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    for (long i = 0; i < threads; i++)
        BLOCKING(m, pthread_join(ids[i], NULL));
    report(check);
}
