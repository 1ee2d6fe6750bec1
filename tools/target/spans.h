/* Sets of addresses. */
#ifndef TOOLS_TARGET_SPANS_H
#define TOOLS_TARGET_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
    return span.start <= address && address < span.end;
}

/* Zeros are an empty set. */
struct spans {
    struct span *items;
    size_t count, capacity;
    bool is_tidy; /* they are in order, and none touches another */
};

/* It may overlap the others, or be empty. */
void spans_add(struct spans *spans, struct span span);
void spans_add_all(struct spans *spans, const struct spans *more);

/* Takes from the front of `rest` the next piece that is outside the set. Returns false if there is
 * none. The first call after an addition sorts the set. */
bool spans_next_gap(struct spans *spans, struct span *rest, struct span *gap);

void spans_free(struct spans *spans);

#endif
