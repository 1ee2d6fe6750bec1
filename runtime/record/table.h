/* A hash table from one word to another, for the encoder.
 *
 * Its memory comes from mmap(), so it can grow while the program's allocator holds its locks.
 */
#ifndef RUNTIME_RECORD_TABLE_H
#define RUNTIME_RECORD_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Zeros are an empty table. No key is 0: that marks a free entry. */
struct table {
    struct table_entry {
        uint64_t key;
        uint64_t value;
    } * entries;
    size_t capacity;
    size_t count;
};

/* Returns NULL if the key is absent. An entry lasts until the table next changes. */
struct table_entry *memgc_table_find(const struct table *table, uint64_t key);
/* Adds a key, or changes its value. Returns false if memory runs out. */
bool memgc_table_put(struct table *table, uint64_t key, uint64_t value);
void memgc_table_remove(struct table *table, struct table_entry *entry);
/* Gives back memory if most of the table is empty. */
void memgc_table_trim(struct table *table);
void memgc_table_clear(struct table *table);

static inline uint64_t hash_word(uint64_t word)
{
    word *= UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 32;
}

static inline uint64_t hash_bytes(const void *bytes, size_t count)
{
    const char *next = bytes;
    uint64_t hash = count, word;
    for (; count >= sizeof word; count -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_word(hash_word(hash) ^ word);
    }
    for (word = 0; count > 0; count--)
        word = word << 8 | (unsigned char)*next++;
    return hash_word(hash_word(hash) ^ word);
}

#endif
