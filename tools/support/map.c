#include "tools/support/map.h"

#include "base/hash.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

void map_set(struct map *map, uint64_t key, uint32_t value)
{
    struct word_entry *entry = must(word_table_claim(&map->table, key));
    entry->value = value;
}

uint32_t map_take(struct map *map, uint64_t key)
{
    return word_table_take(&map->table, key);
}

void map_free(struct map *map)
{
    word_table_clear(&map->table);
}

struct interned {
    char *key;
    size_t bytes;
};

/* If another key has the same hash, the next free number stands in for it. */
static uint32_t probe(const struct interner *interner, const void *key, size_t bytes,
                      uint64_t *hash)
{
    for (uint32_t found; (found = map_get(&interner->by_hash, *hash)); ++*hash) {
        const struct interned *item = &interner->items[found - 1];
        if (item->bytes == bytes && memcmp(item->key, key, bytes) == 0)
            return found;
    }
    return 0;
}

uint32_t interner_find(const struct interner *interner, const void *key, size_t bytes)
{
    return probe(interner, key, bytes, &(uint64_t){hash_bytes(key, bytes)});
}

uint32_t intern(struct interner *interner, const void *key, size_t bytes)
{
    uint64_t hash = hash_bytes(key, bytes);
    uint32_t found = probe(interner, key, bytes, &hash);
    if (found)
        return found - 1;

    char *copy = memcpy(must_alloc(bytes + 1, 1), key, bytes);
    APPEND(interner->items, interner->count, interner->capacity, (struct interned){copy, bytes});
    map_set(&interner->by_hash, hash, interner->count);
    return interner->count - 1;
}

const char *interned_key(const struct interner *interner, uint32_t number)
{
    return interner->items[number].key;
}

const char *intern_text(struct interner *interner, const char *text)
{
    return interned_key(interner, intern(interner, text, strlen(text)));
}

void interner_free(struct interner *interner)
{
    for (size_t i = 0; i < interner->count; i++)
        free(interner->items[i].key);
    free(interner->items);
    map_free(&interner->by_hash);
    *interner = (struct interner){0};
}
