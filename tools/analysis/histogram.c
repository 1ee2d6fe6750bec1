#include "tools/analysis/histogram.h"

#include "tools/support/memory.h"

#include <stdlib.h>

struct bucket {
    double weight;
    double weighted_sum;
};

void histogram_add(struct histogram *histogram, int precision_bits, uint64_t value, double weight)
{
    /* As in a floating-point number: the exponent, and then the leading bits. */
    int shift = 63 - __builtin_clzll(value | UINT64_C(1) << precision_bits) - precision_bits;
    size_t index = ((size_t)shift << precision_bits) + (value >> shift);
    GROW(histogram->buckets, histogram->capacity, index + 1);
    histogram->buckets[index].weight += weight;
    histogram->buckets[index].weighted_sum += weight * (double)value;
    histogram->weight += weight;
}

double histogram_value_at(const struct histogram *histogram, double weight)
{
    double value = 0;
    double seen = 0;
    for (size_t i = 0; i < histogram->capacity && seen < weight; i++) {
        const struct bucket *bucket = &histogram->buckets[i];
        if (bucket->weight > 0)
            value = bucket->weighted_sum / bucket->weight;
        seen += bucket->weight;
    }
    return value;
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->buckets);
}
