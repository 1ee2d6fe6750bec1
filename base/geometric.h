/* Samples each word independently, at the cost of one random number for each sample.
 *
 * The gaps between sampled words follow a geometric distribution, so a source only has to count
 * down. Nothing here allocates, locks or needs libm.
 */
#ifndef BASE_GEOMETRIC_H
#define BASE_GEOMETRIC_H

#include <stdint.h>

#define GEOMETRIC_DEFAULT_RATE 1e-4

/* The gap at rate 0. It is small enough to be turned into bytes and added to an address. */
#define GEOMETRIC_NEVER (UINT64_C(1) << 58)

struct geometric {
    uint64_t gap_words; /* unsampled words before the next sampled one */
    uint64_t random;
    double rate;
    double scale; /* 1 / ln(1 - rate) */
};

/* `rate` is in [0, 1]. */
void geometric_start(struct geometric *sampler, double rate, uint64_t seed);

/* Counts down a block, and returns how many of its words are sampled. */
uint64_t geometric_take(struct geometric *sampler, uint64_t words);

/* A new seed at each call. They follow from MEMGC_SEED if that is set, so a run can be repeated. */
uint64_t geometric_seed(void);
/* For the parent of a fork: moves on to other seeds, so that no two children draw the same. */
void geometric_leave_child(void);
/* For a process in a sandbox: later seeds take no system call and no reading of the clock. */
void geometric_avoid_calls(void);

/* The rate of the `sample` probe while nothing records: MEMGC_RATE if that is a number in (0, 1],
 * else the default. */
double geometric_probe_rate(void);

#endif
