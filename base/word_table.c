#include "base/word_table.h"

#include "base/hash.h"
#include "base/pages.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 256, NEIGHBOURS = 16 };

/* Keys are often consecutive, and those that come together tend to go together. Keeping a few
 * neighbours side by side saves most of the cache misses. */
static size_t home_of(const struct word_table *table, uint64_t key)
{
    return (hash_number(key / NEIGHBOURS) + key % NEIGHBOURS) & (table->capacity - 1);
}

/* Linear probing. Returns the key's entry, or the free one where it belongs. */
static struct word_entry *probe(const struct word_table *table, uint64_t key)
{
    size_t mask = table->capacity - 1;
    size_t i = home_of(table, key);
    while (table->entries[i].key != key && table->entries[i].key != 0)
        i = (i + 1) & mask;
    return &table->entries[i];
}

struct word_entry *word_table_find(const struct word_table *table, uint64_t key)
{
    if (key == 0)
        return table->has_zero ? (struct word_entry *)&table->zero : NULL;
    struct word_entry *entry = table->capacity > 0 ? probe(table, key) : NULL;
    return entry && entry->key != 0 ? entry : NULL;
}

static bool resize(struct word_table *table, size_t capacity)
{
    struct word_table resized = *table;
    resized.capacity = capacity;
    resized.entries = mmap(NULL, capacity * sizeof *resized.entries, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, PAGES_OFFSET);
    if (resized.entries == MAP_FAILED)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].key != 0)
            *probe(&resized, table->entries[i].key) = table->entries[i];
    word_table_clear(table);
    *table = resized;
    return true;
}

/* A table is at most half full, or three quarters if it is dense. */
static inline struct word_entry *claim(struct word_table *table, uint64_t key)
{
    if (key == 0) {
        table->count += !table->has_zero;
        table->zero.value = table->has_zero ? table->zero.value : 0;
        table->has_zero = true;
        return &table->zero;
    }
    if (table->count >= table->capacity / 2 &&
        (!table->dense || table->count >= table->capacity / 4 * 3) &&
        !resize(table, table->capacity ? table->capacity * 2 : FIRST_CAPACITY))
        return NULL;
    struct word_entry *entry = probe(table, key);
    if (entry->key == 0) {
        table->count++;
        *entry = (struct word_entry){.key = key};
    }
    return entry;
}

struct word_entry *word_table_claim(struct word_table *table, uint64_t key)
{
    return claim(table, key);
}

bool word_table_put(struct word_table *table, uint64_t key, uint64_t value)
{
    struct word_entry *entry = claim(table, key);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

/* Closes the gap with later entries whose search passes through it, so no tombstone is needed. */
void word_table_remove(struct word_table *table, struct word_entry *entry)
{
    table->count--;
    if (entry == &table->zero) {
        table->has_zero = false;
        return;
    }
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
}

/* A removal moves later entries of its run back. Starting between two runs shows each one once. */
void word_table_filter(struct word_table *table,
                       bool (*keep)(struct word_entry *entry, void *context), void *context)
{
    if (table->has_zero && !keep(&table->zero, context))
        word_table_remove(table, &table->zero);
    size_t start = 0;
    while (start < table->capacity && table->entries[start].key != 0)
        start++;
    for (size_t i = 0; i < table->capacity; i++) {
        struct word_entry *entry = &table->entries[(start + i) & (table->capacity - 1)];
        while (entry->key != 0 && !keep(entry, context))
            word_table_remove(table, entry);
    }
}

void word_table_trim(struct word_table *table)
{
    size_t capacity = table->capacity;
    while (capacity > FIRST_CAPACITY && table->count < capacity >> (table->dense ? 2 : 4))
        capacity /= 2;
    if (capacity < table->capacity)
        resize(table, capacity);
}

void word_table_clear(struct word_table *table)
{
    if (table->entries)
        munmap(table->entries, table->capacity * sizeof *table->entries);
    *table = (struct word_table){0};
}
