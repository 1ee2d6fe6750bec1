#include "tools/recorder/flight/window_mappings.h"

#include "tools/support/memory.h"

#include <stdlib.h>

static struct window_mapping *find(const struct window_mappings *mappings,
                                   const struct memgc_trace_event *event)
{
    bool is_new = event->kind == MEMGC_TRACE_MAPPING;
    uint32_t place = map_get(&mappings->by_number,
                             is_new ? event->mapping.block : event->mapping_change.mapping);
    return place ? &mappings->items[place - 1] : NULL;
}

static struct window_mapping *add(struct window_mappings *mappings,
                                  const struct memgc_trace_allocation *mapping)
{
    GROW(mappings->items, mappings->capacity, mappings->count + 1);
    struct window_mapping *item = &mappings->items[mappings->count++];
    *item = (struct window_mapping){.thread = mapping->thread, .end = UINT64_MAX};
    map_set(&mappings->by_number, mapping->block, mappings->count);
    return item;
}

const struct window_mapping *window_mappings_survey(struct window_mappings *mappings,
                                                    uint64_t position,
                                                    const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_MAPPING)
        return add(mappings, &event->mapping);
    struct window_mapping *mapping = find(mappings, event);
    if (!mapping)
        return NULL;
    if (mapping->last_change &&
        !word_table_put(&mappings->next_changes, mapping->last_change, position))
        must(NULL);
    mapping->last_change = position;
    if (event->mapping_change.bytes == 0)
        mapping->end = position;
    return mapping;
}

bool window_mappings_keep(struct window_mappings *mappings, uint64_t position, uint64_t start,
                          struct geometric *thinner, struct memgc_trace_event *event)
{
    struct window_mapping *mapping = find(mappings, event);
    if (!mapping && event->kind == MEMGC_TRACE_MAPPING) /* it has come since the survey */
        mapping = add(mappings, &event->mapping);
    if (!mapping)
        return false;
    if (event->kind == MEMGC_TRACE_MAPPING) {
        uint64_t *samples = &event->mapping.samples;
        *samples = mapping->end >= start ? geometric_take(thinner, *samples) : 0;
        mapping->is_kept = *samples > 0;
        return mapping->is_kept;
    }
    uint64_t next = word_table_get(&mappings->next_changes, position);
    return mapping->is_kept && (next == 0 || next >= start);
}

size_t window_mappings_kept(const struct window_mappings *mappings)
{
    size_t kept = 0;
    for (size_t i = 0; i < mappings->count; i++)
        kept += mappings->items[i].is_kept;
    return kept;
}

void window_mappings_free(struct window_mappings *mappings)
{
    free(mappings->items);
    map_free(&mappings->by_number);
    word_table_clear(&mappings->next_changes);
}
