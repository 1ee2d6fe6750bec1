/* What a reader keeps for good: pointers by number, and one copy of each name. */
#ifndef TRACE_TABLE_H
#define TRACE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is an empty one. */
struct table {
    struct table_entry *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* Returns NULL for a key that is absent. */
void *memgc_table_get(const struct table *table, uint64_t key);
/* The key must be absent. Returns false if memory runs out. */
bool memgc_table_add(struct table *table, uint64_t key, void *value);
/* Gives each value to `free_value`. */
void memgc_table_free(struct table *table, void (*free_value)(void *));

/* For a table that holds nothing else: its copy of `text`, or NULL if memory runs out. */
const char *memgc_table_intern(struct table *table, const char *text);

#endif
