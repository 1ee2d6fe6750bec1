#include "tools/analysis/live/row_tags.h"

#include "base/hash.h"

#include <string.h>

static uint64_t add_text(uint64_t hash, const char *text)
{
    return hash_number(hash_word(hash) + (text ? hash_bytes(text, strlen(text) + 1) : 1));
}

uint64_t row_tags_hash(const struct row *row)
{
    if (!row->thread)
        return 0;
    uint64_t hash = add_text(add_text(0, row->type), row->thread->name);
    for (size_t i = 0; i < row->labels->count; i++)
        hash = add_text(add_text(hash, row->labels->labels[i].key), row->labels->labels[i].value);
    return hash;
}

static const char *copy_text(struct row_tags *tags, const char *text)
{
    return text ? intern_text(&tags->texts, text) : NULL;
}

static const void *keep(struct interner *interner, const void *bytes, size_t size)
{
    uint32_t number = intern(interner, bytes, size);
    return interned_key(interner, number);
}

static const struct label_set *copy_labels(struct row_tags *tags, const struct label_set *set)
{
    union {
        struct label_set set;
        char room[sizeof *set + MEMGC_TRACE_MAX_LABELS * sizeof *set->labels];
    } copy = {.set.count = set->count};
    for (size_t i = 0; i < set->count; i++)
        copy.set.labels[i] = (struct memgc_trace_label){copy_text(tags, set->labels[i].key),
                                                        copy_text(tags, set->labels[i].value)};
    return keep(&tags->label_sets, &copy, sizeof *set + set->count * sizeof *set->labels);
}

struct row row_tags_copy(struct row_tags *tags, const struct row *row)
{
    if (!row->thread)
        return (struct row){0};
    const struct sampled_thread thread = {.name = copy_text(tags, row->thread->name)};
    return (struct row){.type = copy_text(tags, row->type),
                        .thread = keep(&tags->threads, &thread, sizeof thread),
                        .labels = copy_labels(tags, row->labels)};
}

void row_tags_free(struct row_tags *tags)
{
    interner_free(&tags->texts);
    interner_free(&tags->threads);
    interner_free(&tags->label_sets);
}
