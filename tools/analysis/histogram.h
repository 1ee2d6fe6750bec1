/* Percentiles of a stream, in bounded memory. */
#ifndef TOOLS_ANALYSIS_HISTOGRAM_H
#define TOOLS_ANALYSIS_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is an empty one. */
struct histogram {
    struct bucket *buckets;
    size_t capacity;
    double weight; /* of all that was added */
};

/* Values within one part in 2^precision_bits of each other may share a bucket. One histogram must
 * always be given the same precision. */
void histogram_add(struct histogram *histogram, int precision_bits, uint64_t value, double weight);
/* The mean of the bucket in which the running weight reaches `weight`; 0 if there are none. */
double histogram_value_at(const struct histogram *histogram, double weight);
static inline double histogram_percentile(const struct histogram *histogram, double share)
{
    return histogram_value_at(histogram, share * histogram->weight);
}
void histogram_free(struct histogram *histogram);

#endif
