#include "tools/support/map.h"

#include "base/hash.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { NEIGHBOURS = 16 };

/* Open addressing with linear probing, at most half full. */
struct __attribute__((packed, aligned(4))) map_entry {
    uint64_t key;
    uint32_t value; /* 0 in an empty entry */
};

/* Keys often come in order, so neighbours are kept together, and share lines of the cache. */
static size_t home_of(const struct map *map, uint64_t key)
{
    return (hash_number(key / NEIGHBOURS) + key % NEIGHBOURS) & (map->capacity - 1);
}

/* Where the key is, or the empty entry where it would go. */
static size_t probe(const struct map *map, uint64_t key)
{
    size_t i = home_of(map, key);
    while (map->entries[i].value && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return i;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map->entries[probe(map, key)].value : 0;
}

static void grow(struct map *map)
{
    struct map grown = {.capacity = map->capacity ? 2 * map->capacity : 16, .count = map->count};
    grown.entries = must_alloc(grown.capacity, sizeof *grown.entries);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            grown.entries[probe(&grown, map->entries[i].key)] = map->entries[i];
    free(map->entries);
    *map = grown;
}

void map_set(struct map *map, uint64_t key, uint32_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = &map->entries[probe(map, key)];
    map->count += entry->value == 0;
    *entry = (struct map_entry){key, value};
}

uint32_t map_take(struct map *map, uint64_t key)
{
    if (map->capacity == 0)
        return 0;
    size_t gap = probe(map, key);
    uint32_t value = map->entries[gap].value;
    if (value == 0)
        return 0;

    /* Entries that probed past the gap move back into it, so that no tombstones build up. */
    const size_t mask = map->capacity - 1;
    for (size_t i = (gap + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        if (((i - home_of(map, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].value = 0;
    map->count--;
    return value;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct interned {
    char *key;
    size_t bytes;
};

uint32_t intern(struct interner *interner, const void *key, size_t bytes)
{
    /* Keys with equal hashes take consecutive numbers in the map. */
    uint64_t hash = hash_bytes(key, bytes);
    for (uint32_t found; (found = map_get(&interner->by_hash, hash)); hash++) {
        const struct interned *item = &interner->items[found - 1];
        if (item->bytes == bytes && memcmp(item->key, key, bytes) == 0)
            return found - 1;
    }

    interner->items = must_grow(interner->items, &interner->capacity, interner->count + 1,
                                sizeof *interner->items);
    char *copy = memcpy(must_alloc(bytes + 1, 1), key, bytes);
    interner->items[interner->count++] = (struct interned){copy, bytes};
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
