#include "runtime/record/table.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 256, NEIGHBOURS = 16 };

/* Tokens are consecutive, and blocks that are born together tend to die together. Keeping a few
 * neighbours side by side saves most of the cache misses. */
static size_t home_of(const struct table *table, uint64_t key)
{
    return (hash_word(key / NEIGHBOURS) + key % NEIGHBOURS) & (table->capacity - 1);
}

/* Linear probing, at most half full. Returns the key's entry, or the free one where it belongs. */
static struct table_entry *probe(const struct table *table, uint64_t key)
{
    size_t mask = table->capacity - 1;
    size_t i = home_of(table, key);
    while (table->entries[i].key != key && table->entries[i].key != 0)
        i = (i + 1) & mask;
    return &table->entries[i];
}

struct table_entry *memgc_table_find(const struct table *table, uint64_t key)
{
    struct table_entry *entry = table->count > 0 ? probe(table, key) : NULL;
    return entry && entry->key != 0 ? entry : NULL;
}

static bool resize(struct table *table, size_t capacity)
{
    struct table resized = {.capacity = capacity, .count = table->count};
    resized.entries = mmap(NULL, resized.capacity * sizeof *resized.entries, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (resized.entries == MAP_FAILED)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].key != 0)
            *probe(&resized, table->entries[i].key) = table->entries[i];
    memgc_table_clear(table);
    *table = resized;
    return true;
}

bool memgc_table_put(struct table *table, uint64_t key, uint64_t value)
{
    if (table->count >= table->capacity / 2 &&
        !resize(table, table->capacity ? table->capacity * 2 : FIRST_CAPACITY))
        return false;
    struct table_entry *entry = probe(table, key);
    table->count += entry->key == 0 && key != 0;
    *entry = (struct table_entry){key, value};
    return true;
}

/* Closes the gap with later entries whose search passes through it, so no tombstone is needed. */
void memgc_table_remove(struct table *table, struct table_entry *entry)
{
    size_t mask = table->capacity - 1;
    size_t gap = entry - table->entries;
    for (size_t i = (gap + 1) & mask; table->entries[i].key != 0; i = (i + 1) & mask) {
        size_t home = home_of(table, table->entries[i].key);
        if (((i - home) & mask) >= ((i - gap) & mask)) {
            table->entries[gap] = table->entries[i];
            gap = i;
        }
    }
    table->entries[gap].key = 0;
    table->count--;
}

void memgc_table_trim(struct table *table)
{
    size_t capacity = table->capacity;
    while (capacity > FIRST_CAPACITY && table->count < capacity / 16)
        capacity /= 2;
    if (capacity < table->capacity)
        resize(table, capacity);
}

void memgc_table_clear(struct table *table)
{
    if (table->entries)
        munmap(table->entries, table->capacity * sizeof *table->entries);
    *table = (struct table){0};
}
