/* A set of address ranges that is filled, sorted once, and then searched. */
#ifndef TOOLS_SYMBOLS_RANGES_H
#define TOOLS_SYMBOLS_RANGES_H

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t reach; /* the highest end of this range and those before it */
};

/* Starts as zeros. */
struct ranges {
    struct range *items;
    size_t count, capacity;
};

/* Leaves out a range that starts at 0, where linkers put the functions that they discard. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_sort(struct ranges *ranges);
void ranges_free(struct ranges *ranges);

/* The ranges that hold the address, from the latest start to the earliest: pass NULL for the
 * first, and then each result for the next. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address,
                                const struct range *previous);

#endif
