/* The addresses from `start` up to, but not including, `end`. Zeros are an empty range. */
#ifndef BASE_ADDRESS_RANGE_H
#define BASE_ADDRESS_RANGE_H

#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uintptr_t start, end;
};

static inline struct address_range range_at(uintptr_t start, uintptr_t bytes)
{
    return (struct address_range){start, start + bytes};
}

static inline uintptr_t range_bytes(struct address_range range)
{
    return range.end - range.start;
}

static inline bool range_holds(struct address_range range, uintptr_t address)
{
    return address - range.start < range_bytes(range);
}

/* Whether [start, end) lies within the range. */
static inline bool range_covers(const struct address_range *range, uintptr_t start, uintptr_t end)
{
    return range->start <= start && start <= end && end <= range->end;
}

#endif
