#include "tools/support/spans.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

void *span_search(const void *items, size_t count, size_t item_bytes, uint64_t address,
                  bool must_hold)
{
    const struct span *found = NULL;
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct span *span = (const void *)((const char *)items + middle * item_bytes);
        if (span->end <= address)
            low = middle + 1;
        else
            found = span, high = middle;
    }
    return found && (!must_hold || found->start <= address) ? (void *)found : NULL;
}

int span_compare(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void spans_add(struct spans *spans, struct span span)
{
    if (span.start >= span.end)
        return;
    APPEND(spans->items, spans->count, spans->capacity, span);
    spans->is_merged = false;
}

void spans_add_all(struct spans *spans, const struct spans *more)
{
    for (size_t i = 0; i < more->count; i++)
        spans_add(spans, more->items[i]);
}

static void merge(struct spans *spans)
{
    SORT(spans->items, spans->count, span_compare);
    struct span *last = spans->items;
    for (size_t i = 1; i < spans->count; i++) {
        if (spans->items[i].start <= last->end)
            last->end = MAX(last->end, spans->items[i].end);
        else
            *++last = spans->items[i];
    }
    spans->count = last - spans->items + 1;
    spans->is_merged = true;
}

bool spans_next_gap(struct spans *spans, struct span *rest, struct span *gap)
{
    if (!spans->is_merged && spans->count > 0)
        merge(spans);
    const struct span *next = SPAN_ABOVE(spans->items, spans->count, rest->start);
    if (next && next->start <= rest->start) {
        rest->start = next->end;
        next = next + 1 < spans->items + spans->count ? next + 1 : NULL;
    }
    *gap = (struct span){rest->start, next ? MIN(rest->end, next->start) : rest->end};
    rest->start = gap->end;
    return gap->start < gap->end;
}

bool spans_hold_any(const struct spans *spans, const uint64_t *words, size_t count)
{
    if (spans->count == 0)
        return false;
    struct span bounds = {spans->items[0].start, spans->items[spans->count - 1].end};
    for (size_t i = 0; i < count; i++)
        if (span_holds(bounds, words[i]) && SPAN_FIND(spans->items, spans->count, words[i]))
            return true;
    return false;
}

void spans_free(struct spans *spans)
{
    free(spans->items);
    *spans = (struct spans){0};
}
