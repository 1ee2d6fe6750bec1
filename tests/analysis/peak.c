/* The peak is estimated without bias, on heaps whose true peak is known. */
#include "base/geometric.h"
#include "tests/analysis/script.h"
#include "tests/support/unit.h"

#include <stdlib.h>

enum { RUNS = 200, BLOCKS = 500, BLOCK_WORDS = 2000, ROUNDS = 12 };
enum shape { STEADY, SAWTOOTH, SPIKE, SHAPES };

static FILE *script;
static struct geometric sampler;
static int sampled_blocks;

/* Returns the block's number plus one, or 0 if it is not sampled. */
static int allocate(unsigned words, const char *site)
{
    unsigned samples = (unsigned)geometric_take(&sampler, words);
    if (samples == 0)
        return 0;
    fprintf(script, "malloc %u %u %s\n", words, samples, site);
    return ++sampled_blocks;
}

static void release(int *block)
{
    if (*block)
        fprintf(script, "free %d\n", *block - 1);
    *block = 0;
}

static double true_bytes(enum shape shape)
{
    return 8.0 * BLOCKS * BLOCK_WORDS * (shape == SPIKE ? 2 : 1);
}

static struct weight estimate(enum shape shape, double rate, uint64_t seed)
{
    char *text;
    size_t size;
    int blocks[BLOCKS] = {0};
    script = open_memstream(&text, &size);
    sampled_blocks = 0;
    geometric_start(&sampler, rate, seed);
    for (int round = 0; round < (rate < 1 ? ROUNDS : 2); round++) {
        for (int i = 0; shape == SAWTOOTH && i < BLOCKS; i++)
            release(&blocks[i]);
        for (int i = 0; i < BLOCKS; i++) {
            release(&blocks[i]);
            blocks[i] = allocate(BLOCK_WORDS, "queue");
        }
        if (shape == SPIKE && round == 1)
            release(&(int){allocate(BLOCKS * BLOCK_WORDS, "spike")});
    }
    fclose(script);

    struct analysis *analysis = analysis_create(NULL, ANALYSIS_SITES);
    script_analyse(analysis, "info %g %u\n%s", rate, (unsigned)seed, text);
    struct weight peak = analysis->summary.weights[MEASURE_PEAK];
    ck_assert_double_eq_tol(analysis->file.peak_bytes, peak.bytes, 1);
    analysis_destroy(analysis);
    free(text);
    return peak;
}

/* The seeds are fixed. With others, either bound would be missed less than once in 10,000 runs. */
START_TEST(the_estimate_is_unbiased_and_its_interval_holds_the_truth)
{
    double sum = 0, truth = true_bytes(_i);
    int held = 0;
    for (int run = 0; run < RUNS; run++) {
        struct weight peak = estimate(_i, 1e-4, run + 1);
        struct interval interval = weight_interval(&peak);
        sum += peak.bytes;
        held += interval.low <= truth && truth <= interval.high;
    }
    ck_assert_double_eq_tol(sum / RUNS / truth, 1, 0.045);
    ck_assert_int_ge(held, RUNS * 88 / 100);
}
END_TEST

START_TEST(at_rate_one_it_is_exact)
{
    struct weight peak = estimate(_i, 1, 1);
    ck_assert_double_eq(peak.bytes, true_bytes(_i));
    ck_assert_double_eq(peak.variance, 0);
}
END_TEST

START_TEST(a_heap_that_only_grows_peaks_with_all_its_samples)
{
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_SITES);
    script_analyse(analysis, "info 1e-4\nmalloc 9 1 a\nmalloc 9 1 a\nmalloc 9 3 b\nmalloc 9 1 a\n");
    ck_assert_double_eq(analysis->summary.weights[MEASURE_PEAK].samples, 6);
    analysis_destroy(analysis);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_estimate_is_unbiased_and_its_interval_holds_the_truth, 0,
                        SHAPES);
    tcase_add_loop_test(tests, at_rate_one_it_is_exact, 0, SHAPES);
    tcase_add_test(tests, a_heap_that_only_grows_peaks_with_all_its_samples);
}
