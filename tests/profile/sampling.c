/* Which words are sampled, and what an allocation callback is told.
 *
 * Each statistical check allows five standard deviations, so with about 40 of them a new seed gives
 * a false alarm once in 40,000 runs.
 */
#include "tests/profile/log.h"

#include "base/geometric.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double rates[] = {1e-5, 1e-3, 0.1, 0.9};

static struct log seen;
static struct memgc_allocation last;
static uintptr_t last_frames[2];

static void assert_binomial(double samples, double words, double rate)
{
    double excess = samples - words * rate;
    ck_assert_msg(excess * excess <= 25 * words * rate * (1 - rate),
                  "%.0f samples of %.0f words at rate %g", samples, words, rate);
}

static bool keep_last(struct log *unused, enum callback callback,
                      const struct memgc_allocation *allocation)
{
    (void)unused, (void)callback;
    if (allocation) {
        last = *allocation;
        for (size_t i = 0; i < 2 && i < allocation->frame_count; i++)
            last_frames[i] = allocation->frames[i];
    }
    return true;
}

static void open_seeded_heap(void)
{
    char seed[32];
    snprintf(seed, sizeof seed, "%llu", (unsigned long long)test_seed());
    setenv("MEMGC_SEED", seed, 1);
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB});
}

START_TEST(a_rate_outside_zero_to_one_is_refused)
{
    static const double bad[] = {-1e-9, 1.0000001, NAN, INFINITY};
    open_seeded_heap();
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        struct memgc_tracker tracker = log_tracker(&seen, bad[i]);
        ck_assert_int_eq(memgc_profile_start(self, &tracker, NULL), -EINVAL);
    }
    ck_assert_int_eq(memgc_profile_start(self, &(struct memgc_tracker){0}, NULL), -EINVAL);
}
END_TEST

START_TEST(rate_zero_is_silent)
{
    open_seeded_heap();
    log_start(&seen, 0);
    churn(MIB);
    memgc_new_array(self, &bytes_type, MIB);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_eq(log_calls(&seen), 0);
}
END_TEST

START_TEST(at_rate_one_every_word_is_sampled_from_the_first)
{
    open_seeded_heap();
    churn(KIB);
    seen.hook = keep_last;
    log_start(&seen, 1);
    uint64_t before = stats_now().allocated_words;
    for (size_t length = 0; length < 700; length++) {
        memgc_new_array(self, &refs_type, length);
        ck_assert(last.words == length && last.samples == length + 1 && last.type == &refs_type &&
                  last.source == MEMGC_SOURCE_HEAP);
    }
    ck_assert_uint_eq(seen.samples, stats_now().allocated_words - before);
    ck_assert_uint_eq(seen.calls[ALLOC_MINOR], 256);
    ck_assert_uint_eq(seen.calls[ALLOC_MAJOR], 700 - 256);
}
END_TEST

START_TEST(totals_follow_the_binomial_for_cells_and_young_and_old_arrays)
{
    static const size_t lengths[] = {2, 100, 3000};
    const double rate = rates[_i];
    open_seeded_heap();
    log_start(&seen, rate);
    for (size_t i = 0; i < 3; i++) {
        size_t count = (size_t)(rate < 1e-4 ? 2e7 : rate < 0.01 ? 2e6 : 1e5) / (lengths[i] + 1);
        seen.samples = 0;
        for (size_t n = 0; n < count; n++)
            memgc_new_array(self, &bytes_type, 8 * lengths[i]);
        assert_binomial((double)seen.samples, (double)(count * (lengths[i] + 1)), rate);
    }
}
END_TEST

START_TEST(the_count_in_a_block_has_the_binomials_mean_and_variance)
{
    enum { BLOCKS = 1000 };
    const double rate = rates[_i];
    /* The second size is drawn in one step, not gap by gap. */
    const uint64_t sizes[] = {(uint64_t)(50 / rate), (uint64_t)(1e6 / rate)};
    struct geometric sampler;
    geometric_start(&sampler, rate, test_seed());
    for (size_t i = 0; i < 2; i++) {
        double words = (double)sizes[i], total = 0, squares = 0;
        for (int n = 0; n < BLOCKS; n++) {
            double samples = (double)geometric_take(&sampler, sizes[i]);
            total += samples;
            squares += (samples - words * rate) * (samples - words * rate);
        }
        assert_binomial(total, words * BLOCKS, rate);
        ck_assert_double_eq_tol(squares / BLOCKS / (words * rate * (1 - rate)), 1, 0.24);
    }
}
END_TEST

START_TEST(outside_memory_is_sampled_by_its_own_size)
{
    open_seeded_heap();
    struct pair *owner = cons(0, NULL);
    seen.hook = keep_last;
    memgc_root(self, &owner);
    log_start(&seen, 1);
    memgc_external_add(self, owner, 8001);
    memgc_poll(self);
    ck_assert(last.source == MEMGC_SOURCE_EXTERNAL && last.words == 1001 && last.samples == 1001);
    owner = NULL;
    memgc_collect(self, MEMGC_FULL);
    assert_balanced(&seen);
}
END_TEST

enum way { INLINE, ARRAY, LARGE, PINNED, WEAK, EXTERNAL, WAYS };

/* Returns its own return address, which must be the second frame. */
static __attribute__((noinline)) uintptr_t allocate_in(enum way way, void *pinned)
{
    if (way == INLINE)
        memgc_new(self, &pair_type);
    else if (way == ARRAY || way == LARGE)
        memgc_new_array(self, &refs_type, way == LARGE ? 1000 : 10);
    else if (way == PINNED)
        memgc_new_pinned(self, &pair_type, 0);
    else if (way == WEAK)
        memgc_weak_new(self, NULL);
    else
        memgc_external_add(self, pinned, 64);
    return (uintptr_t)__builtin_return_address(0);
}

START_TEST(every_way_to_allocate_reports_its_own_stack_even_when_late)
{
    open_seeded_heap();
    void *pinned = memgc_new_pinned(self, &pair_type, 0);
    seen.hook = keep_last;
    log_start(&seen, 1);
    memgc_postpone_begin(self);
    uintptr_t caller = allocate_in(_i, pinned);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_eq(log_calls(&seen), 0);
    memgc_postpone_end(self);
    ck_assert_uint_eq(last_frames[1], caller);
    assert_balanced(&seen);
}
END_TEST

static __attribute__((noinline)) void allocate_at_depth(int depth)
{
    if (depth > 0)
        allocate_at_depth(depth - 1);
    else
        memgc_new(self, &pair_type);
    __asm__ volatile(""); /* no tail call */
}

START_TEST(a_stack_is_cut_to_the_profiles_depth_and_no_sooner)
{
    static const size_t depths[] = {0, 1, 300, SIZE_MAX};
    open_seeded_heap();
    seen.hook = keep_last;
    struct memgc_tracker tracker = log_tracker(&seen, 1);
    tracker.max_frames = depths[_i];
    ck_assert_int_eq(memgc_profile_start(self, &tracker, NULL), 0);
    allocate_at_depth(600);
    ck_assert_uint_eq(seen.calls[ALLOC_MINOR], 1);
    if (depths[_i] == SIZE_MAX)
        ck_assert_uint_gt(last.frame_count, 600);
    else
        ck_assert_uint_eq(last.frame_count, depths[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_rate_outside_zero_to_one_is_refused);
    tcase_add_test(tests, rate_zero_is_silent);
    tcase_add_test(tests, at_rate_one_every_word_is_sampled_from_the_first);
    tcase_add_loop_test(tests, totals_follow_the_binomial_for_cells_and_young_and_old_arrays, 0, 4);
    tcase_add_loop_test(tests, the_count_in_a_block_has_the_binomials_mean_and_variance, 0, 4);
    tcase_add_test(tests, outside_memory_is_sampled_by_its_own_size);
    tcase_add_loop_test(tests, every_way_to_allocate_reports_its_own_stack_even_when_late, 0, WAYS);
    tcase_add_loop_test(tests, a_stack_is_cut_to_the_profiles_depth_and_no_sooner, 0, 4);
}
