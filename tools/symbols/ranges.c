#include "tools/symbols/ranges.h"

#include "tools/support/memory.h"

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start == 0 || start >= end)
        return;
    APPEND(ranges->items, ranges->count, ranges->capacity,
           (struct range){.start = start, .end = end, .value = value});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->value, b->value);
}

void ranges_sort(struct ranges *ranges)
{
    SORT(ranges->items, ranges->count, compare_ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].end > reach)
            reach = ranges->items[i].end;
        ranges->items[i].reach = reach;
    }
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
}

static size_t count_starting_by(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address,
                                const struct range *previous)
{
    size_t i = previous ? (size_t)(previous - ranges->items) : count_starting_by(ranges, address);
    while (i-- > 0 && ranges->items[i].reach > address)
        if (ranges->items[i].end > address)
            return &ranges->items[i];
    return NULL;
}
