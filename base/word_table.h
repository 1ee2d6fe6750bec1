/* A hash table from any word to any word.
 *
 * Its memory comes from mmap(), so it can grow while the program's allocator holds its locks.
 * It has no lock of its own. Growing and shrinking may change errno.
 */
#ifndef BASE_WORD_TABLE_H
#define BASE_WORD_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct word_entry {
    uint64_t key;
    uint64_t value;
};

/* Zeros are an empty table. */
struct word_table {
    struct word_entry *entries; /* key 0 marks a free one */
    size_t capacity;            /* 0 or a power of two */
    size_t count;
    struct word_entry zero; /* the entry of key 0, if `has_zero` */
    bool has_zero;
    bool dense; /* set by its owner: saves memory, at the price of longer searches */
};

/* Returns NULL if the key is absent. An entry lasts until the table next changes. */
struct word_entry *word_table_find(const struct word_table *table, uint64_t key);
/* The same, but adds an absent key, with the value 0. Returns NULL if memory runs out. */
struct word_entry *word_table_claim(struct word_table *table, uint64_t key);
/* Adds a key, or changes its value. Returns false if memory runs out. */
bool word_table_put(struct word_table *table, uint64_t key, uint64_t value);
void word_table_remove(struct word_table *table, struct word_entry *entry);

/* Shows each entry to `keep`, which may change its value, and removes those that it refuses. */
void word_table_filter(struct word_table *table,
                       bool (*keep)(struct word_entry *entry, void *context), void *context);

/* Gives back memory if most of the table is empty: of a dense one, three quarters. */
void word_table_trim(struct word_table *table);
/* Leaves an empty table. */
void word_table_clear(struct word_table *table);

/* The key's value, or 0 if it is absent. */
static inline uint64_t word_table_get(const struct word_table *table, uint64_t key)
{
    const struct word_entry *entry = word_table_find(table, key);
    return entry ? entry->value : 0;
}

/* Removes the key, and returns what word_table_get() would have. */
static inline uint64_t word_table_take(struct word_table *table, uint64_t key)
{
    struct word_entry *entry = word_table_find(table, key);
    uint64_t value = entry ? entry->value : 0;
    if (entry)
        word_table_remove(table, entry);
    return value;
}

#endif
