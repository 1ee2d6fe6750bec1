/* A program for tracers to watch, whose figures are known.
 *
 *     workload THREADS ROUNDS [--wait]
 *
 * In each round, each thread makes 100 cells of the type "kept" in keep_cells(), which all survive,
 * and 900 of the type "scrap" in make_scrap(), none of which does. A cell is three words. There is
 * a collection before the first round and another after the last.
 *
 * With --wait it prints "waiting" and sleeps until SIGUSR1 in the middle of that first collection,
 * and prints "done" and sleeps again at the end.
 */
#include "sdt/probes.h"

#include <memgc.h>

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { KEPT_PER_ROUND = 100, SCRAP_PER_ROUND = 900, MAX_THREADS = 16, NURSERY_BYTES = 256 << 10 };

struct cell {
    struct cell *next;
    long number;
};

static const struct memgc_field cell_fields[] = {MEMGC_FIELD(struct cell, next)};
static const struct memgc_type kept_type = MEMGC_STRUCT("kept", struct cell, cell_fields);
static const struct memgc_type scrap_type = MEMGC_STRUCT("scrap", struct cell, cell_fields);

static struct memgc_heap *heap;
static long rounds;
static sigset_t go_signal;

static void wait_for_signal(const char *message)
{
    int number;
    puts(message);
    fflush(stdout);
    sigwait(&go_signal, &number);
}

/* stap may print its first line a moment before its probes are in place. In the static build the
 * semaphore is the collector's own. */
static void wait_in_first_collection(struct memgc_visitor *visitor, void *has_waited)
{
    (void)visitor;
    if (*(bool *)has_waited)
        return;
    *(bool *)has_waited = true;
    wait_for_signal("waiting");
    while (getenv("WORKLOAD_AWAITS_PROBE") != NULL && !probe_minor_collection__return_enabled())
        usleep(1000);
}

static SEPARATE void keep_cells(struct memgc_mutator *mutator, struct memgc_handle *list)
{
    for (int i = 0; i < KEPT_PER_ROUND; i++) {
        struct cell *cell = memgc_new(mutator, &kept_type);
        if (cell == NULL)
            err(EXIT_FAILURE, "cannot allocate");
        cell->next = memgc_handle_get(list);
        memgc_handle_set(mutator, list, cell);
    }
}

static SEPARATE void make_scrap(struct memgc_mutator *mutator)
{
    for (int i = 0; i < SCRAP_PER_ROUND; i++) {
        if (memgc_new(mutator, &scrap_type) == NULL)
            err(EXIT_FAILURE, "cannot allocate");
    }
}

static struct memgc_mutator *attach(void)
{
    struct memgc_mutator *mutator;
    if (memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    return mutator;
}

static void *work(void *list)
{
    struct memgc_mutator *mutator = attach();
    for (long round = 0; round < rounds; round++) {
        keep_cells(mutator, list);
        make_scrap(mutator);
    }
    memgc_detach(mutator);
    return NULL;
}

static void run_threads(struct memgc_mutator *mutator, long count)
{
    pthread_t threads[MAX_THREADS];
    struct memgc_handle *lists[MAX_THREADS];
    for (long i = 0; i < count; i++)
        lists[i] = memgc_handle_new(mutator, "list", NULL);

    memgc_blocking_begin(mutator);
    for (long i = 0; i < count; i++) {
        if (lists[i] == NULL || pthread_create(&threads[i], NULL, work, lists[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    memgc_blocking_end(mutator);
}

int main(int argc, char **argv)
{
    bool waits = argc == 4 && strcmp(argv[3], "--wait") == 0;
    long threads = argc == 3 || waits ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        errx(2, "usage: workload THREADS ROUNDS [--wait]");
    rounds = strtol(argv[2], NULL, 10);
    sigemptyset(&go_signal);
    sigaddset(&go_signal, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &go_signal, NULL);

    struct memgc_options options = {.size = sizeof options, .nursery_bytes = NURSERY_BYTES};
    if (memgc_heap_create(&options, &heap) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    struct memgc_mutator *mutator = attach();
    bool has_waited = !waits;
    if (memgc_scanner_add(mutator, "wait", wait_in_first_collection, &has_waited) != 0)
        errx(EXIT_FAILURE, "cannot add a scanner");

    memgc_collect(mutator, MEMGC_MINOR);
    run_threads(mutator, threads);
    memgc_collect(mutator, MEMGC_FULL);
    if (waits) {
        memgc_blocking_begin(mutator);
        wait_for_signal("done");
        memgc_blocking_end(mutator);
    }
    memgc_heap_destroy(heap);
    return EXIT_SUCCESS;
}
