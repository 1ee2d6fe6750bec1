#include "trace/table.h"

#include "trace/hash.h"

#include <stdlib.h>
#include <string.h>

struct table_entry {
    uint64_t key;
    void *value; /* NULL in an empty entry */
};

/* The entry that has the key, or the empty one where it would go. */
static struct table_entry *probe(const struct table *table, uint64_t key)
{
    for (size_t i = hash_number(key);; i++) {
        struct table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

void *memgc_table_get(const struct table *table, uint64_t key)
{
    return table->capacity ? probe(table, key)->value : NULL;
}

static bool grow(struct table *table)
{
    struct table grown = {.capacity = table->capacity ? 2 * table->capacity : 64,
                          .count = table->count};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *probe(&grown, table->entries[i].key) = table->entries[i];
    free(table->entries);
    *table = grown;
    return true;
}

bool memgc_table_add(struct table *table, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return false;
    *probe(table, key) = (struct table_entry){key, value};
    table->count++;
    return true;
}

void memgc_table_free(struct table *table, void (*free_value)(void *))
{
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            free_value(table->entries[i].value);
    free(table->entries);
}

const char *memgc_table_intern(struct table *table, const char *text)
{
    /* Names with equal hashes take consecutive keys. */
    uint64_t key = hash_bytes(text, strlen(text));
    for (const char *known; (known = memgc_table_get(table, key)); key++)
        if (strcmp(known, text) == 0)
            return known;

    char *copy = strdup(text);
    if (copy && memgc_table_add(table, key, copy))
        return copy;
    free(copy);
    return NULL;
}
