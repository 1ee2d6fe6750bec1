#include "tools/target/spans.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

void spans_add(struct spans *spans, struct span span)
{
    if (span.start >= span.end)
        return;
    spans->items = must_grow(spans->items, &spans->capacity, spans->count + 1, sizeof span);
    spans->items[spans->count++] = span;
    spans->is_tidy = false;
}

void spans_add_all(struct spans *spans, const struct spans *more)
{
    for (size_t i = 0; i < more->count; i++)
        spans_add(spans, more->items[i]);
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void tidy(struct spans *spans)
{
    qsort(spans->items, spans->count, sizeof *spans->items, compare_starts);
    struct span *last = spans->items;
    for (size_t i = 1; i < spans->count; i++) {
        if (spans->items[i].start <= last->end)
            last->end = MAX(last->end, spans->items[i].end);
        else
            *++last = spans->items[i];
    }
    spans->count = last - spans->items + 1;
    spans->is_tidy = true;
}

bool spans_next_gap(struct spans *spans, struct span *rest, struct span *gap)
{
    if (!spans->is_tidy && spans->count > 0)
        tidy(spans);
    size_t next = 0; /* the first that begins after `rest` does */
    for (size_t high = spans->count; next < high;) {
        size_t middle = (next + high) / 2;
        if (spans->items[middle].start <= rest->start)
            next = middle + 1;
        else
            high = middle;
    }
    gap->start = next > 0 ? MAX(rest->start, spans->items[next - 1].end) : rest->start;
    gap->end = next < spans->count ? MIN(rest->end, spans->items[next].start) : rest->end;
    rest->start = gap->end;
    return gap->start < gap->end;
}

void spans_free(struct spans *spans)
{
    free(spans->items);
    *spans = (struct spans){0};
}
