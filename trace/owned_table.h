/* What a reader keeps until it is closed: blocks from malloc(), as the values of a word table. */
#ifndef TRACE_OWNED_TABLE_H
#define TRACE_OWNED_TABLE_H

#include "base/word_table.h"

/* Returns NULL for a key that is absent. */
static inline void *owned_table_find(const struct word_table *table, uint64_t key)
{
    return (void *)word_table_get(table, key);
}

/* For a table that holds nothing else: its copy of `text`, or NULL if memory runs out. */
const char *owned_table_text(struct word_table *table, const char *text);

/* Gives each value to `free_value`, and leaves an empty table. */
void owned_table_free(struct word_table *table, void (*free_value)(void *));

#endif
