/* interpreter [TABLES [STEPS]]: the heap of a dynamic language. Each step makes a frame, boxes a
 * number, and stores it in a long-lived table, which doubles when it is full and is now and then
 * dropped. Some frames are captured by what is stored. */
#include "bench/collector/suite/harness.h"

enum { FRAME_SLOTS = 6, CAPTURE_ONE_IN = 8, DROP_ONE_IN = 100 };

struct table {
    void **items;
    size_t count, capacity;
};

static const struct memgc_field table_fields[] = {MEMGC_FIELD(struct table, items)};
static const struct memgc_type table_type = MEMGC_STRUCT("table", struct table, table_fields);

static void append(allocator *m, struct table *table, void *value)
{
    if (table->count == table->capacity) {
        SCOPE_OPEN(m);
        ROOT(m, table);
        ROOT(m, value);
        table->capacity = table->capacity ? 2 * table->capacity : 4;
        void **items = gc_new(m, &refs_type, table->capacity);
        if (table->count)
            COPY(m, items, table->items, table->count);
        SET(m, table->items, items);
        SCOPE_CLOSE(m);
    }
    SET(m, table->items[table->count], value);
    table->count++;
}

int main(int argc, char **argv)
{
    long count = argument(argc, argv, 1, 10000), steps = argument(argc, argv, 2, 6000000);
    allocator *m = gc_start();
    struct table **tables = gc_new(m, &refs_type, count);
    void **frame = NULL;
    ROOT(m, tables);
    ROOT(m, frame);
    uint64_t seed = 1, check = 0;
    for (long i = 0; i < steps; i++) {
        size_t at = next_random(&seed) % count;
        if (!tables[at] || next_random(&seed) % DROP_ONE_IN == 0)
            SET(m, tables[at], gc_new(m, &table_type, 0));
        frame = gc_new(m, &refs_type, FRAME_SLOTS);
        SET(m, frame[0], gc_new(m, &bytes_type, sizeof(long)));
        *(long *)frame[0] = i;
        append(m, tables[at], i % CAPTURE_ONE_IN ? frame[0] : frame);
        check += tables[at]->count;
    }
    report(check);
}
