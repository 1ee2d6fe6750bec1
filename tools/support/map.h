/* Two uses of the word table, which exit if memory runs out. A zeroed struct is an empty one.
 * One that holds anything takes at least a page, so prefer one large table to many small ones. */
#ifndef TOOLS_SUPPORT_MAP_H
#define TOOLS_SUPPORT_MAP_H

#include "base/word_table.h"

/* From any number to a number other than 0. */
struct map {
    struct word_table table;
};

/* Returns 0 for a key that is absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return word_table_get(&map->table, key);
}

void map_set(struct map *map, uint64_t key, uint32_t value);
/* Removes the key, and returns what map_get() would have. */
uint32_t map_take(struct map *map, uint64_t key);
/* Leaves an empty map. */
void map_free(struct map *map);

/* Numbers distinct strings of bytes from 0, in the order in which they are first seen. */
struct interner {
    struct interned *items;
    size_t count;
    size_t capacity;
    struct map by_hash;
};

/* The key is new if the result is what `count` was before. */
uint32_t intern(struct interner *interner, const void *key, size_t bytes);
/* One more than the key's number, or 0 if it has none. */
uint32_t interner_find(const struct interner *interner, const void *key, size_t bytes);
/* The interner's copy of a key, with a NUL after it. It never moves. */
const char *interned_key(const struct interner *interner, uint32_t number);
/* The one copy of a string, so that equal strings have equal addresses. */
const char *intern_text(struct interner *interner, const char *text);
void interner_free(struct interner *interner);

#endif
