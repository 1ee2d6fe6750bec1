#include "tools/analysis/weight.h"

#include <math.h>

/* This is the score interval. Unlike the estimate plus or minus its error, it allows for the error
 * itself being estimated from the samples, and so keeps its coverage when they are few. */
struct interval weight_interval(const struct weight *weight)
{
    if (weight->bytes <= 0 || weight->variance <= 0)
        return (struct interval){weight->bytes, weight->bytes};
    double shift = WEIGHT_Z * WEIGHT_Z / 2 * weight->variance / weight->bytes;
    double half = sqrt(WEIGHT_Z * WEIGHT_Z * weight->variance + shift * shift);
    return (struct interval){weight->bytes + shift - half, weight->bytes + shift + half};
}

double weight_error(const struct weight *weight)
{
    struct interval interval = weight_interval(weight);
    return (interval.high - interval.low) / 2;
}

double weight_error_percent(const struct weight *weight)
{
    return weight->bytes > 0 ? ceil(100 * weight_error(weight) / weight->bytes) : 0;
}
