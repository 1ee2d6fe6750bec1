/* A program with a libmemgc heap, an arena and malloc, that is linked with libmemgc-record. It
 * keeps 1,000 cells, 10 arena blocks and 100 malloc blocks, and then does as its argument says. */
#include <memgc.h>
#include <memgc/record.h>

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, used))

struct cell {
    struct cell *next;
};

static const struct memgc_field cell_fields[] = {MEMGC_FIELD(struct cell, next)};
static const struct memgc_type cell_type = MEMGC_STRUCT("cell", struct cell, cell_fields);

static struct memgc_mutator *mutator;

SITE static void keep_cells(void)
{
    struct memgc_handle *list = memgc_handle_new(mutator, "cells", NULL);
    for (int i = 0; i < 1000; i++) {
        struct cell *cell = memgc_new(mutator, &cell_type);
        cell->next = memgc_handle_get(list);
        memgc_handle_set(mutator, list, cell);
    }
}

SITE static void churn_cells(long count)
{
    for (long i = 0; i < count; i++)
        memgc_new(mutator, &cell_type);
}

SITE static void keep_arena_blocks(void)
{
    static char arena[10][64];
    for (int i = 0; i < 10; i++)
        memgc_record_alloc(arena[i], sizeof arena[i], "slot");
    __asm__ volatile(""); /* after a tail call, main() would be the site */
}

SITE static void keep_blocks(void)
{
    static void *volatile blocks[100];
    for (int i = 0; i < 100; i++) {
        memgc_record_label("tenant", i < 30 ? "small" : "large");
        blocks[i] = malloc(104);
    }
    memgc_record_label("tenant", NULL);
    (void)blocks[0];
}

/* Allocates slowly until the test creates the file `go`. */
static void serve(void)
{
    alarm(120);
    close(creat("ready", 0666));
    while (access("go", F_OK) != 0) {
        churn_cells(100);
        usleep(1000);
    }
}

/* After a burst, takes one small step in each 20 ms until the test creates the file `go`. */
static void dawdle(const char *step, long burst)
{
    alarm(120);
    churn_cells(burst);
    close(creat("ready", 0666));
    while (access("go", F_OK) != 0) {
        if (strcmp(step, "block") == 0) {
            memgc_blocking_begin(mutator);
            usleep(20000);
            memgc_blocking_end(mutator);
            continue;
        }
        if (strcmp(step, "poll") == 0)
            memgc_poll(mutator);
        else
            churn_cells(1);
        usleep(20000);
    }
}

/* Both heaps answer a request for root paths, and much else happens afterwards. */
static void snapshot_two_heaps(void)
{
    struct memgc_heap *heap;
    struct memgc_mutator *first = mutator;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    keep_cells();
    memgc_record_snapshot();
    memgc_collect(first, MEMGC_MINOR);
    memgc_collect(mutator, MEMGC_MINOR);
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(8);
        free(block);
    }
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    struct memgc_heap *heap;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    keep_cells();
    keep_arena_blocks();
    keep_blocks();

    const char *then = argc > 1 ? argv[1] : "";
    if (strcmp(then, "serve") == 0) {
        serve();
    } else if (strcmp(then, "dawdle") == 0) {
        dawdle(argv[2], strtol(argv[3], NULL, 10));
    } else if (strcmp(then, "flood") == 0) {
        churn_cells(300000);
    } else if (strcmp(then, "two-heaps") == 0) {
        snapshot_two_heaps();
    } else if (strcmp(then, "start") == 0) {
        puts(strerror(-memgc_record_start("own.ctf", NULL)));
    } else if (strcmp(then, "snapshot-and-die") == 0) {
        memgc_record_snapshot();
        churn_cells(1);
        raise(SIGKILL);
    }
    puts("finished");
    return EXIT_SUCCESS;
}
