/* root-paths
 *
 * Builds a table with 1 GB of small objects while recording, and prints the seconds that a full
 * collection takes and the seconds that a snapshot of root paths takes, each the best of three.
 */
#include "base/clock.h"

#include <memgc.h>
#include <memgc/record.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUCKETS = 2000000, ENTRIES = 10000000, VALUE_BYTES = 72, ROUNDS = 3 };

struct entry {
    struct entry *next;
    char *value;
};

static const struct memgc_field entry_fields[] = {
    MEMGC_FIELD(struct entry, next),
    MEMGC_FIELD(struct entry, value),
};
static const struct memgc_type entry_type = MEMGC_STRUCT("entry", struct entry, entry_fields);
static const struct memgc_type value_type = MEMGC_ARRAY("value", MEMGC_BYTES);
static const struct memgc_type buckets_type = MEMGC_ARRAY("buckets", MEMGC_REFS);

static void collect_fully(struct memgc_mutator *mutator)
{
    memgc_collect(mutator, MEMGC_FULL);
}

static void take_snapshot(struct memgc_mutator *mutator)
{
    if (memgc_record_snapshot() != 0)
        errx(EXIT_FAILURE, "nothing is recording");
    memgc_poll(mutator);
}

static double best_seconds(void (*work)(struct memgc_mutator *), struct memgc_mutator *mutator)
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = monotonic_ns();
        work(mutator);
        double seconds = (double)(monotonic_ns() - start_ns) / 1e9;
        best = round == 0 || seconds < best ? seconds : best;
    }
    return best;
}

int main(void)
{
    struct memgc_heap *heap;
    struct memgc_mutator *mutator;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    struct entry **buckets = memgc_new_pinned(mutator, &buckets_type, BUCKETS);
    struct memgc_handle *table = memgc_handle_new(mutator, "table", buckets);
    for (uint64_t i = 0; i < ENTRIES; i++) {
        struct entry **bucket = &buckets[(i * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BUCKETS];
        struct entry *entry = memgc_new(mutator, &entry_type);
        entry->next = *bucket;
        MEMGC_SET(mutator, *bucket, entry);
        MEMGC_SET(mutator, (*bucket)->value, memgc_new_array(mutator, &value_type, VALUE_BYTES));
    }
    double full_seconds = best_seconds(collect_fully, mutator);
    printf("%.3f %.3f\n", full_seconds, best_seconds(take_snapshot, mutator));
    memgc_handle_free(mutator, table);
    memgc_heap_destroy(heap);
}
