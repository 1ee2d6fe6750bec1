/* lru [ENTRIES [STEPS]]: a cache that evicts what was used least recently. Every hit relinks old
 * entries, and every miss makes an entry and a value of up to 500 bytes that live long. */
#include "bench/collector/suite/harness.h"

enum { KEYS_PER_ENTRY = 3 };

struct entry {
    struct entry *older, *newer;
    char *value;
    size_t key;
};

static const struct memgc_field entry_fields[] = {
    MEMGC_FIELD(struct entry, older),
    MEMGC_FIELD(struct entry, newer),
    MEMGC_FIELD(struct entry, value),
};
static const struct memgc_type entry_type = MEMGC_STRUCT("entry", struct entry, entry_fields);

static void take_out(allocator *m, struct entry *entry)
{
    SET(m, entry->older->newer, entry->newer);
    SET(m, entry->newer->older, entry->older);
}

static void make_newest(allocator *m, struct entry *ring, struct entry *entry)
{
    SET(m, entry->older, ring->older);
    SET(m, entry->newer, ring);
    SET(m, ring->older->newer, entry);
    SET(m, ring->older, entry);
}

int main(int argc, char **argv)
{
    long room = argument(argc, argv, 1, 200000), steps = argument(argc, argv, 2, 2000000);
    size_t keys = KEYS_PER_ENTRY * room;
    allocator *m = gc_start();
    struct entry **index = gc_new(m, &refs_type, keys);
    ROOT(m, index);
    struct entry *ring = gc_new(m, &entry_type, 0);
    ring->older = ring->newer = ring;
    ROOT(m, ring);
    uint64_t seed = 1, check = 0;
    for (long i = 0; i < steps; i++) {
        size_t key = next_random(&seed) % keys;
        if (index[key]) {
            check += index[key]->value[0];
            take_out(m, index[key]);
        } else {
            size_t bytes = 16 + next_random(&seed) % 484;
            SET(m, index[key], gc_new(m, &entry_type, 0));
            index[key]->key = key;
            SET(m, index[key]->value, memset(gc_new(m, &bytes_type, bytes), key % 100, bytes));
            if (room-- <= 0) {
                SET(m, index[ring->newer->key], NULL);
                take_out(m, ring->newer);
            }
        }
        make_newest(m, ring, index[key]);
    }
    report(check);
}
