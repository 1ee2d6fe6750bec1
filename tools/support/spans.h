/* Ranges of addresses, and sets of them. */
#ifndef TOOLS_SUPPORT_SPANS_H
#define TOOLS_SUPPORT_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    uint64_t start, end; /* the end is outside it */
};

static inline bool span_holds(struct span span, uint64_t address)
{
    return span.start <= address && address < span.end;
}

/* These search an array of structs that each begin with a span, in order and without overlaps. They
 * give the first that ends above the address, or the one that holds it; or else NULL. */
#define SPAN_ABOVE(items, count, address) span_search(items, count, sizeof *(items), address, false)
#define SPAN_FIND(items, count, address) span_search(items, count, sizeof *(items), address, true)
void *span_search(const void *items, size_t count, size_t item_bytes, uint64_t address,
                  bool must_hold);
/* For qsort() of such an array. */
int span_compare(const void *left, const void *right);

/* Zeros are an empty set. */
struct spans {
    struct span *items;
    size_t count, capacity;
    bool is_merged; /* they are in order, and none touches another */
};

/* It may overlap the others, or be empty. */
void spans_add(struct spans *spans, struct span span);
void spans_add_all(struct spans *spans, const struct spans *more);

/* Takes from the front of `rest` the next piece that is outside the set. Returns false if there is
 * none. The first call after an addition sorts the set. */
bool spans_next_gap(struct spans *spans, struct span *rest, struct span *gap);

/* Whether any of the words is an address in the set, which must have been added in order. */
bool spans_hold_any(const struct spans *spans, const uint64_t *words, size_t count);

void spans_free(struct spans *spans);

#endif
