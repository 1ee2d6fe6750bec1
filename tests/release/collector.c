/* Uses libmemgc's inline paths and each kind of root, with the verifier on. With an argument, it
 * records itself in that file. It ends with SLOTS cells live. */
#include "check.h"

#include <memgc.h>
#include <memgc/profile.h>
#include <memgc/record.h>

enum { SLOTS = 2000, ROUNDS = 20 };

struct cell {
    struct cell *next;
    long number;
};

static const struct memgc_field cell_fields[] = {MEMGC_FIELD(struct cell, next)};
static const struct memgc_type *cell_type, *vector_type;
static struct memgc_mutator *mutator;
static struct cell *scanned;
static unsigned long samples, finalized, events;

static __attribute__((noinline)) struct cell *new_cell(long number)
{
    struct cell *cell = memgc_new(mutator, cell_type);
    cell->number = number;
    return cell;
}

static void scan(struct memgc_visitor *visitor, void *slot)
{
    memgc_visit(visitor, slot, 1);
}

static void finalize(struct memgc_mutator *by, void *object, void *context)
{
    CHECK(by == mutator && ((struct cell *)object)->number == -1 && context == &finalized);
    finalized++;
}

static void count_event(const struct memgc_event *event, void *context)
{
    CHECK(event->stats->allocated_words > 0 && context == &events);
    events++;
}

static bool count_samples(struct memgc_mutator *by, const struct memgc_allocation *allocation,
                          void **data, void *context)
{
    CHECK(by == mutator && allocation->type == cell_type && data && context == &samples);
    samples += allocation->samples;
    return false;
}

/* Stores young and old cells into an old vector, between the slices of major collections. */
static void shuffle(void)
{
    memgc_scope scope = memgc_scope_open(mutator);
    struct cell **vector = memgc_new_array(mutator, vector_type, SLOTS);
    memgc_root(mutator, &vector);
    for (long round = 0; round < ROUNDS; round++) {
        for (long i = round % 2; i < SLOTS; i += 2)
            MEMGC_SET(mutator, vector[i], new_cell(i));
        memgc_collect(mutator, MEMGC_SLICE);
        for (long i = 0; i < SLOTS / 2; i++) {
            struct cell *first = vector[i];
            MEMGC_SET(mutator, vector[i], vector[SLOTS - 1 - i]);
            MEMGC_SET(mutator, vector[SLOTS - 1 - i], first);
        }
        for (long i = 0; i < SLOTS / 2; i++) {
            struct cell *pair[] = {vector[i], vector[SLOTS - 1 - i]};
            memgc_copy(mutator, &vector[i], &pair[1], 1);
            memgc_copy(mutator, &vector[SLOTS - 1 - i], &pair[0], 1);
        }
        memgc_poll(mutator);
    }
    memgc_collect(mutator, MEMGC_FULL);
    CHECK(memgc_length(vector) == SLOTS && memgc_type_of(vector) == vector_type);
    for (long i = 0; i < SLOTS; i++)
        CHECK(vector[i]->number == i);
    CHECK(memgc_handle_new(mutator, "cells", vector));
    memgc_scope_close(mutator, scope);
}

static void outlive(void)
{
    CHECK(memgc_scanner_add(mutator, "scanned", scan, &scanned) == 0);
    scanned = new_cell(-1);
    CHECK(memgc_finalizer_add(mutator, scanned, finalize, &finalized) == 0);
    struct memgc_handle *weak = memgc_handle_new(mutator, "weak", memgc_weak_new(mutator, scanned));
    memgc_collect(mutator, MEMGC_MINOR);
    const struct cell *old = scanned;
    memgc_collect(mutator, MEMGC_FULL);
    CHECK(scanned == old && memgc_weak_get(mutator, memgc_handle_get(weak)) == old && !finalized);
    CHECK(memgc_scanner_remove(mutator, scan, &scanned) == 0);
    memgc_collect(mutator, MEMGC_FULL);
    CHECK(finalized == 1 && !memgc_weak_get(mutator, memgc_handle_get(weak)));
    memgc_handle_free(mutator, weak);
}

static void profile(void)
{
    const struct memgc_tracker tracker = {
        .size = sizeof tracker, .rate = 1, .context = &samples, .alloc_minor = count_samples};
    struct memgc_profile *running;
    CHECK(memgc_profile_start(mutator, FENCED(tracker), &running) == 0);
    for (long i = 0; i < 100; i++)
        new_cell(i);
    memgc_collect(mutator, MEMGC_FULL);
    CHECK(memgc_profile_stop(mutator) == 0 && memgc_profile_discard(mutator, running) == 0);
    CHECK(samples == 100 * 3);
}

int main(int argc, char **argv)
{
    const struct memgc_type cell = MEMGC_STRUCT("cell", struct cell, cell_fields);
    const struct memgc_type vector = {.name = "vector", .element = MEMGC_REFS};
    const struct memgc_record_options recording = {.size = sizeof recording, .rate = 1};
    const struct memgc_options options = {.size = sizeof options,
                                          .flags = MEMGC_VERIFY,
                                          .listener = count_event,
                                          .listener_context = &events};
    cell_type = FENCED(cell);
    vector_type = FENCED(vector);
    CHECK(argc < 2 || memgc_record_start(argv[1], FENCED(recording)) == 0);
    struct memgc_heap *heap;
    CHECK(memgc_heap_create(FENCED(options), &heap) == 0 && memgc_attach(heap, &mutator) == 0);
    profile();
    outlive();
    shuffle();

    const struct memgc_stats blank = {.size = sizeof blank};
    struct memgc_stats *stats = FENCED(blank);
    memgc_collect(mutator, MEMGC_FULL);
    memgc_get_stats(mutator, stats);
    CHECK(stats->live_words >= 4 * SLOTS && stats->live_words < 6 * SLOTS && events > ROUNDS);
    CHECK(argc < 2 || memgc_record_stop() == 0);
    return 0;
}
