#include "base/geometric.h"

#include "base/clock.h"
#include "base/scopes.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* SplitMix64, by Steele, Lea and Flood. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* ln((1 + s) / (1 - s)) by its series, within 1e-9 of the true value for |s| <= 0.18. */
static double log_ratio(double s)
{
    double t = s * s;
    return 2 * s * (1 + t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t * (1.0 / 9 + t / 11)))));
}

/* ln(x) for a normal x > 0. */
static double logarithm(double x)
{
    const uint64_t sqrt_half = UINT64_C(0x3fe6a09e667f3bcd);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int64_t exponent = (int64_t)(bits - sqrt_half) >> 52;
    bits -= (uint64_t)exponent << 52;
    memcpy(&x, &bits, sizeof x);
    return (double)exponent * 0.6931471805599453 + log_ratio((x - 1) / (x + 1));
}

static uint64_t draw_gap(struct geometric *sampler)
{
    if (sampler->rate <= 0)
        return GEOMETRIC_NEVER;
    double uniform = (double)(int64_t)((next_random(&sampler->random) >> 11) + 1) * 0x1p-53;
    double gap = logarithm(uniform) * sampler->scale;
    return gap < (double)GEOMETRIC_NEVER ? (uint64_t)(int64_t)gap : GEOMETRIC_NEVER;
}

void geometric_start(struct geometric *sampler, double rate, uint64_t seed)
{
    *sampler = (struct geometric){.random = seed, .rate = rate};
    /* For a small rate, 1 - rate would round its digits away. */
    if (rate > 0 && rate < 1)
        sampler->scale = 1 / (rate < 0.25 ? log_ratio(rate / (rate - 2)) : logarithm(1 - rate));
    sampler->gap_words = draw_gap(sampler);
}

/* Above this many expected samples in one block, drawing each gap would stall the program, and
 * the binomial distribution is as good as normal. */
enum { NORMAL_FROM_SAMPLES = 4096 };

static double square_root(double x)
{
    double root = x + 1;
    for (double next; (next = (root + x / root) / 2) < root && next > 0;)
        root = next;
    return root;
}

static uint64_t draw_binomial(struct geometric *sampler, uint64_t words)
{
    double normal = -6; /* the sum of twelve uniform numbers has variance 1 */
    for (int i = 0; i < 12; i++)
        normal += (double)(next_random(&sampler->random) >> 11) * 0x1p-53;
    double mean = (double)words * sampler->rate;
    uint64_t samples = (uint64_t)(mean + normal * square_root(mean * (1 - sampler->rate)) + 0.5);
    return samples < words ? samples : words;
}

uint64_t geometric_take(struct geometric *sampler, uint64_t words)
{
    if (sampler->rate >= 1)
        return words;
    uint64_t samples = 0;
    while (sampler->gap_words < words) {
        words -= sampler->gap_words + 1;
        samples++;
        if ((double)(int64_t)words * sampler->rate > NORMAL_FROM_SAMPLES) {
            samples += draw_binomial(sampler, words);
            words = 0;
        }
        sampler->gap_words = draw_gap(sampler);
    }
    sampler->gap_words -= words;
    return samples;
}

static atomic_uint_fast64_t seeds_drawn;

static atomic_bool avoids_calls;

void geometric_avoid_calls(void)
{
    avoids_calls = true;
}

static uint64_t entropy(void)
{
    return avoids_calls ? 0 : (uint64_t)gettid() << 40 ^ monotonic_ns();
}

uint64_t geometric_seed(void)
{
    KEEP_ERRNO;
    const char *fixed = secure_getenv("MEMGC_SEED");
    uint64_t state = fixed ? strtoull(fixed, NULL, 0) : entropy();
    state = next_random(&state) + atomic_fetch_add(&seeds_drawn, 1);
    return next_random(&state);
}

void geometric_leave_child(void)
{
    uint64_t state = seeds_drawn;
    seeds_drawn = next_random(&state);
}

/* Reads a number such as 0.001 or 1e-3. strtod() would obey the program's locale. */
static double parse_decimal(const char *text)
{
    double value = 0;
    long exponent = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        value = value * 10 + (*text - '0');
    if (*text == '.')
        for (text++; *text >= '0' && *text <= '9'; text++, exponent--)
            value = value * 10 + (*text - '0');
    if (*text == 'e' || *text == 'E') {
        char *end;
        long written = strtol(text + 1, &end, 10);
        if (end == text + 1 || written < -99 || written > 99)
            return 0;
        exponent += written;
        text = end;
    }
    double power = 1;
    for (long i = labs(exponent); i > 0; i--)
        power *= 10;
    return *text ? 0 : exponent < 0 ? value / power : value * power;
}

double geometric_probe_rate(void)
{
    KEEP_ERRNO;
    const char *text = secure_getenv("MEMGC_RATE");
    double rate = text ? parse_decimal(text) : 0;
    return rate > 0 && rate <= 1 ? rate : GEOMETRIC_DEFAULT_RATE;
}
