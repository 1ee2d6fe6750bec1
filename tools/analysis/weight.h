/* Estimates from samples, with their error.
 *
 * Each word is sampled by itself at a known rate, so the samples of any set of blocks are binomial.
 * A sample is weighed before it is added, which lets sizes and rates mix without bias.
 */
#ifndef TOOLS_ANALYSIS_WEIGHT_H
#define TOOLS_ANALYSIS_WEIGHT_H

struct weight {
    double samples;
    union {
        double bytes; /* headers included */
        double ns;    /* of CPU samples */
    };
    double objects;
    double variance; /* of bytes or ns */
};

static inline void weight_add(struct weight *restrict sum, const struct weight *restrict part)
{
    sum->samples += part->samples;
    sum->bytes += part->bytes;
    sum->objects += part->objects;
    sum->variance += part->variance;
}

static inline void weight_subtract(struct weight *restrict sum, const struct weight *restrict part)
{
    sum->samples -= part->samples;
    sum->bytes -= part->bytes;
    sum->objects -= part->objects;
    sum->variance -= part->variance;
    /* Samples are whole numbers, so they say when only rounding errors are left. */
    if (sum->samples <= 0)
        *sum = (struct weight){0};
}

struct interval {
    double low;
    double high;
};

/* The 95% interval for the true bytes or ns. It is lopsided where samples are few. */
struct interval weight_interval(const struct weight *weight);
/* Half its width. */
double weight_error(const struct weight *weight);
/* That as a whole percentage, rounded up so that no estimate passes for exact. */
double weight_error_percent(const struct weight *weight);

/* The normal quantile behind them. */
#define WEIGHT_Z 1.959964

#endif
