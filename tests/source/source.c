#include "runtime/source/source.h"
#include "tests/support/unit.h"

#include <stdlib.h>

static double recorded_rate;

static double rate(void)
{
    return recorded_rate;
}

static sink_token allocate(const struct sink_block *block)
{
    return block->samples;
}

static const struct sink sink = {.size = sizeof sink, .rate = rate, .allocate = allocate};

START_TEST(the_rate_is_the_sinks_or_else_the_probes)
{
    struct source source = {0};
    setenv("MEMGC_RATE", "0.25", 1);
    source_open(&source, NULL);
    ck_assert(source_rate(&source) == 0.25);
    source_open(&source, &sink);
    recorded_rate = 0;
    ck_assert(source_rate(&source) == 0.25 && source_wanted_rate(&source) == 0);
    recorded_rate = 0.5;
    ck_assert(source_rate(&source) == 0.5 && source_wanted_rate(&source) == 0.5);
}

START_TEST(a_countdown_gets_a_new_seed_at_a_restart_or_a_new_rate_only)
{
    for (int ahead = 0; ahead < 2; ahead++) {
        struct source source = {0};
        struct geometric sampler = {0};
        if (ahead)
            source_reseed(&source);
        ck_assert(source_follow(&source, &sampler, 0.01));
        uint64_t first = sampler.random;
        ck_assert(!source_follow(&source, &sampler, 0.01));
        ck_assert_uint_eq(sampler.random, first);
        source_restart(&sampler);
        ck_assert(!source_skip(&sampler, 1));
        ck_assert(source_follow(&source, &sampler, 0.01));
        ck_assert_uint_ne(sampler.random, first);
        ck_assert(source_follow(&source, &sampler, 0.02));
    }
}

/* The bound is six standard deviations, so a false alarm has a chance of 2e-9. */
START_TEST(the_sink_hears_of_as_many_samples_as_the_rate_promises)
{
    struct source source = {.sink = &sink, .next_seed = test_seed()};
    struct geometric sampler = {0};
    uint64_t samples = 0;
    recorded_rate = 0.01;
    for (int i = 0; i < 250000; i++) {
        struct sink_block block = source_block(ALLOCATOR_ARENA, source_words(25), 0, "cell", NULL);
        if (source_skip(&sampler, block.words))
            continue;
        source_follow(&source, &sampler, source_rate(&source));
        block.samples = geometric_take(&sampler, block.words);
        samples += source.sink->allocate(&block);
    }
    ck_assert_int_lt(llabs((long long)samples - 10000), 600);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_rate_is_the_sinks_or_else_the_probes);
    tcase_add_test(tests, a_countdown_gets_a_new_seed_at_a_restart_or_a_new_rate_only);
    tcase_add_test(tests, the_sink_hears_of_as_many_samples_as_the_rate_promises);
}
