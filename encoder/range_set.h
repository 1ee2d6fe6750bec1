/* Ranges of addresses that do not overlap, in order. Each step takes logarithmic time, and the
 * memory comes from mmap(). */
#ifndef ENCODER_RANGE_SET_H
#define ENCODER_RANGE_SET_H

#include <stdbool.h>
#include <stdint.h>

struct mapped_range {
    uint64_t start, end;
    uint64_t ticket; /* these two are the owner's */
    uint64_t mapping;
};

/* Zeros are an empty set. */
struct range_set {
    struct range_node *nodes; /* the first is not used, so index 0 stands for none */
    uint32_t capacity, used;
    uint32_t root, first_free;
};

/* The lowest range that ends after the address, or NULL. It lasts until the set next changes. Its
 * owner may narrow it. */
struct mapped_range *memgc_range_set_next(const struct range_set *set, uint64_t address);

/* The range must overlap no other. Returns false if memory runs out. */
bool memgc_range_set_add(struct range_set *set, struct mapped_range range);
void memgc_range_set_remove(struct range_set *set, uint64_t start);
/* Leaves an empty set. */
void memgc_range_set_clear(struct range_set *set);

#endif
