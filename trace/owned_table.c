#include "trace/owned_table.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

const char *owned_table_text(struct word_table *table, const char *text)
{
    /* Names with equal hashes take consecutive keys. */
    uint64_t key = hash_bytes(text, strlen(text));
    for (const char *known; (known = owned_table_find(table, key)); key++)
        if (strcmp(known, text) == 0)
            return known;

    char *copy = strdup(text);
    if (copy && word_table_put(table, key, (uintptr_t)copy))
        return copy;
    free(copy);
    return NULL;
}

static bool free_entry(struct word_entry *entry, void *context)
{
    void (**free_value)(void *) = context;
    (*free_value)((void *)entry->value);
    return true;
}

void owned_table_free(struct word_table *table, void (*free_value)(void *))
{
    word_table_filter(table, free_entry, &free_value);
    word_table_clear(table);
}
