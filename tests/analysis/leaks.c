/* Leak suspects: what keeps growing is named, and what is merely large, or garbage, is not. */
#include "tools/analysis/verdicts/leaks.h"
#include "tests/analysis/script.h"
#include "tests/support/unit.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS = 1000, STEP_US = 10000 };

static FILE *script;
static char *script_text;
static size_t script_size;
static int blocks;
static double top_bytes_per_second;
static struct interval top_interval;

/* Returns the number of a new block of one sample. */
static int allocate(const char *heap, const char *site)
{
    fprintf(script, "%s 1 1 %s\n", heap, site);
    return blocks++;
}

static void release(int block)
{
    fprintf(script, "free %d\n", block);
}

static void begin(double rate)
{
    script = open_memstream(&script_text, &script_size);
    fprintf(script, "info %g\n", rate);
    blocks = 0;
}

/* The condition of a loop over a run in which the program is always busy. */
static bool step(int i)
{
    if (i == STEPS)
        return false;
    fprintf(script, "at %d\n", i * STEP_US);
    release(allocate("minor", "busy"));
    return true;
}

/* Ends the script, reads it as so many files, and compares the findings' names. */
static void expect_of_files(int files, const char *expected)
{
    fputs("end\n", script);
    fclose(script);
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_SITES);
    struct groups groups = {.analysis = analysis};
    struct leaks *leaks = leaks_observe(analysis, &groups);
    for (int i = 0; i < files; i++)
        script_analyse(analysis, "%s", script_text);

    static const char *const marks[GROWTH_KINDS] = {
        [GROWTH_LEVEL] = "level:",   [GROWTH_TIDIED] = "tidied:",
        [GROWTH_ENDED] = "ended:",   [GROWTH_FEW_SAMPLES] = "few:",
        [GROWTH_RECENT] = "recent:", [GROWTH_UNCOLLECTED] = "uncollected:",
        [GROWTH_LEAK] = ""};
    struct leak_findings found = leaks_find(leaks);
    char names[256] = "";
    for (size_t i = 0; i < found.count; i++)
        sprintf(strchr(names, 0), "%s%s%s", i ? " " : "", marks[found.items[i].growth.kind],
                groups.items[found.items[i].group].frame.function);
    ck_assert_str_eq(names, expected);
    top_bytes_per_second = found.count ? found.items[0].growth.bytes_per_second : 0;
    const struct weight rate =
        found.count ? growth_rate(&found.items[0].growth) : (struct weight){0};
    top_interval = weight_interval(&rate);
    leak_findings_free(&found);
    leaks_destroy(leaks);
    groups_free(&groups);
    analysis_destroy(analysis);
    free(script_text);
}

static void expect(const char *expected)
{
    expect_of_files(1, expected);
}

START_TEST(a_leak_is_told_from_caches_that_are_far_larger)
{
    int cache[200][5] = {0};
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        if (i % 10 == 0)
            allocate("malloc", "leak");
        if (i % 20 == 0)
            allocate("malloc", "slower");
        for (int k = 0; k < 5; k++) {
            if (i < 550)
                allocate("malloc", "slow_to_fill");
            if (i >= 200)
                release(cache[i % 200][k]);
            cache[i % 200][k] = allocate("malloc", "turns_over");
        }
        for (int k = 0; i == 900 && k < 500; k++)
            allocate("malloc", "late_burst");
    }
    expect("leak slower");
    ck_assert_double_eq_tol(top_bytes_per_second, 800000, 40000);
}
END_TEST

START_TEST(a_late_jump_with_a_few_samples_after_it_is_only_in_doubt)
{
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        for (int k = 0; i >= 380 && i < 420 && k < 2; k++)
            allocate("malloc", "cache");
        if (i >= 500 && i % 25 == 0)
            allocate("malloc", "cache");
    }
    expect("few:cache");
}
END_TEST

START_TEST(the_growth_of_several_files_adds_up)
{
    begin(1e-4);
    for (int i = 0; step(i); i++)
        allocate("malloc", "leak");
    expect_of_files(2, "leak");
    ck_assert_double_eq_tol(top_bytes_per_second, 16e6, 0.2e6);
}
END_TEST

START_TEST(a_few_samples_are_enough_only_if_they_are_exact)
{
    begin(_i ? 1 : 1e-4);
    for (int i = 0; step(i); i++)
        if (i % 150 == 0)
            allocate("malloc", "few");
    expect(_i ? "few" : "few:few");
}
END_TEST

START_TEST(young_garbage_is_no_leak_but_what_is_promoted_may_be)
{
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        allocate("minor", "young");
        fprintf(script, "promote %d\n", allocate("minor", "old"));
    }
    expect("old");
}
END_TEST

START_TEST(garbage_that_piles_up_between_collections_is_no_leak)
{
    static const int periods[] = {37, 90, 160, 245, 330};
    int pile[STEPS], count = 0;
    begin(1);
    for (int i = 0; step(i); i++) {
        pile[count++] = allocate("major", "saw");
        while (i % periods[_i] == 0 && count > 0)
            release(pile[--count]);
    }
    expect("");
}
END_TEST

/* By a snapshot, and then by a last collection. */
START_TEST(garbage_that_is_found_only_at_the_end_is_no_leak)
{
    int kept[STEPS] = {0}, junk[STEPS] = {0};
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        kept[i] = allocate("major", "kept");
        junk[i] = allocate("major", "junk");
    }
    if (_i == 0) {
        fputs("snapshot 1\n", script);
        for (int i = 0; i < STEPS; i++)
            fprintf(script, "path %d\npath %d root\n", junk[i], kept[i]);
        fputs("done 1\n", script);
    } else {
        for (int i = 0; i < STEPS; i++)
            release(junk[i]);
    }
    expect("kept");
}
END_TEST

/* By free(), and then by destroying a heap whose blocks were all reachable. */
START_TEST(growth_that_is_tidied_up_is_a_lesser_finding)
{
    int held[STEPS] = {0};
    begin(1e-4);
    for (int i = 0; step(i); i++)
        held[i] = allocate(_i ? "major" : "malloc", "held");
    if (_i == 0) {
        fputs("at 12000000\n", script);
    } else {
        fputs("snapshot 1\n", script);
        for (int i = 0; i < STEPS; i++)
            fprintf(script, "path %d root\n", held[i]);
        fputs("done 1\n", script);
    }
    for (int i = 0; i < STEPS; i++)
        release(held[i]);
    expect("tidied:held");
}
END_TEST

START_TEST(a_heap_that_is_filled_and_then_left_alone_is_no_leak)
{
    begin(1e-4);
    for (int i = 0; step(i); i++)
        allocate("malloc", "cache");
    fputs("at 60000000\n", script);
    expect("");
}
END_TEST

/* The queue's survivors were all born late, and the window is too short to show any die. */
START_TEST(before_a_flight_recorders_window_the_survivors_tell)
{
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        if (i % 30 == 0)
            allocate("malloc", "leak");
        if (i < 100)
            allocate("malloc", "cache");
        if (i >= 600)
            allocate("malloc", "queue");
    }
    fputs("window\n", script);
    expect("leak recent:queue");
}
END_TEST

START_TEST(a_small_leak_is_found_among_a_sites_own_turnover)
{
    int pool[40][5] = {0};
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        for (int k = 0; k < 5; k++) {
            if (i >= 40 && (k > 0 || i % 33 != 0))
                release(pool[i % 40][k]);
            pool[i % 40][k] = allocate("malloc", "request");
        }
    }
    expect("request");
}
END_TEST

START_TEST(workers_that_each_leak_little_add_up)
{
    begin(1e-4);
    for (int i = 0; step(i); i++)
        if (i % 250 == 125)
            allocate("malloc", "leak");
    expect_of_files(_i ? 8 : 1, _i ? "leak" : "");
}
END_TEST

/* Moves at the steps `first`, twice that and so on, up to `last`. */
static void double_array(int i, int first, int last, int *block, const char *site)
{
    if (i < first || i > last || i % first != 0 || ((i / first) & (i / first - 1)) != 0)
        return;
    fprintf(script, "malloc %d %d %s\n", 10000 * i, i, site);
    if (i > first)
        release(*block);
    *block = blocks++;
}

START_TEST(an_array_that_doubles_is_a_leak_wherever_the_run_ends)
{
    int growing = 0, full = 0, first = 16 + 3 * _i;
    begin(1e-4);
    for (int i = 0; step(i); i++) {
        double_array(i, first, STEPS, &growing, "append");
        double_array(i, first, STEPS / 3, &full, "load");
    }
    expect("append");
    ck_assert_double_eq_tol(top_bytes_per_second, 4e6, 1);
}
END_TEST

START_TEST(a_flight_recorder_tells_what_an_array_outgrew)
{
    begin(1e-4);
    fputs("at 6400000\nmalloc 4000000 400 append\nat 9000000\n", script);
    if (_i)
        fputs("fact outgrown 1000000 1600000 3200000\nfact outgrown 2000000 3200000 6400000\n",
              script);
    fputs("window\nat 9500000\nminor 1 1 busy\n", script);
    expect(_i ? "append" : "");
}
END_TEST

START_TEST(a_pool_that_keeps_ever_larger_blocks_grows_at_the_pace_of_its_filling)
{
    begin(1e-4);
    for (int i = 0, size = 2, due = 0; step(i); i++) {
        if (i != due)
            continue;
        fprintf(script, "malloc %d %d pool\n", 10000 * size, size);
        blocks++;
        due += size * (2 + _i);
        size *= 4;
    }
    expect("pool");
    ck_assert_double_eq_tol(top_bytes_per_second, 8e6 / (2 + _i), 1);
}
END_TEST

/* Every word is sampled, so the only error is from where the steps fall. */
START_TEST(the_interval_of_a_rate_holds_the_truth_when_growth_comes_in_steps)
{
    int period = 70 + 13 * _i;
    begin(1);
    for (int i = 0; step(i); i++) {
        if (i % period == 7 * _i) {
            fputs("malloc 100000 100000 leak\n", script);
            blocks++;
        }
    }
    expect("leak");
    double truth = 800000 / (period * STEP_US / 1e6);
    ck_assert_double_lt(top_interval.low, truth);
    ck_assert_double_gt(top_interval.high, truth);
    ck_assert_double_lt(top_interval.high - top_interval.low, truth);
}
END_TEST

static const struct {
    bool is_attached;
    int resident_gain, used_gain; /* at each step, in which the samples show 80,000 bytes */
    const char *expected;
} witnesses[] = {
    {true, 0, 0, "level:cache"},  {true, 80000, 0, "cache"},  {true, 0, 80000, "cache"},
    {false, 0, 0, "level:cache"}, {false, 0, 80000, "cache"},
};

START_TEST(a_site_is_no_suspect_while_rss_and_the_allocators_total_are_level)
{
    begin(1e-4);
    fputs(witnesses[_i].is_attached ? "fact attached 1\n" : "", script);
    for (int i = 0; step(i); i++) {
        allocate("malloc", "cache");
        fprintf(script, "fact asked 0\nusage %d 0 0 0 %d 0\n",
                100000000 + i * witnesses[_i].resident_gain,
                90000000 + i * witnesses[_i].used_gain);
    }
    expect(witnesses[_i].expected);
}
END_TEST

START_TEST(a_leak_under_load_is_found_though_the_program_then_ticks_over)
{
    begin(1e-4);
    for (int i = 0; step(i); i++)
        allocate("malloc", "leak");
    for (int second = 11; second <= 16; second++) {
        fprintf(script, "at %d000000\n", second);
        release(allocate("malloc", "timer"));
    }
    expect("leak");
    ck_assert_double_eq_tol(top_bytes_per_second, 8e6, 0.5e6);
}
END_TEST

/* With work after the frees, they are no part of the exit. */
START_TEST(an_array_that_only_the_exit_frees_is_a_leak)
{
    int growing = 0;
    begin(1e-4);
    for (int i = 0; step(i); i++)
        double_array(i, 25, STEPS, &growing, "append");
    release(growing);
    for (int i = 0; i < 50 * _i; i++)
        release(allocate("malloc", "more_work"));
    fputs("fact exit 0\n", script);
    expect(_i ? "" : "append");
    ck_assert_double_eq_tol(top_bytes_per_second, _i ? 0 : 4e6, 1);
}
END_TEST

static const struct {
    const char *fact;
    int collection; /* the step of the last one */
    const char *expected;
} late_deaths[] = {
    {"fact allocator 0 boehm\n", -1, "uncollected:junk uncollected:kept"},
    {"fact allocator 0 boehm\n", STEPS - 1, "kept"},
    {"fact allocator 0 boehm\n", 600, "kept"},
    {"", 600, "kept"},
    /* An allocator that this build has never heard of: DEATH_COLLECTED, and DEATH_FREED. */
    {"fact allocator 2 future\n", -1, "uncollected:junk uncollected:kept"},
    {"fact allocator 2 future\n", 600, "kept"},
    {"fact allocator 1 future\n", -1, "junk kept"},
    /* The number overrules the name. */
    {"fact allocator 1 boehm\n", -1, "junk kept"},
};

START_TEST(collected_blocks_count_once_they_survive_a_collection)
{
    int junk[STEPS] = {0}, collection = late_deaths[_i].collection;
    begin(1e-4);
    fputs(late_deaths[_i].fact, script);
    for (int i = 0; i < STEPS; i++) {
        fprintf(script, "at %d\n", i * STEP_US);
        junk[i] = allocate("malloc", "junk");
        if (i % 2 == 0)
            allocate("malloc", "kept");
        for (int k = 0; i == collection && k <= i; k++)
            release(junk[k]);
        if (i == collection)
            fprintf(script, "pause major %d000 0 0 full\n", i * STEP_US);
    }
    expect(late_deaths[_i].expected);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_leak_is_told_from_caches_that_are_far_larger);
    tcase_add_test(tests, a_late_jump_with_a_few_samples_after_it_is_only_in_doubt);
    tcase_add_test(tests, the_growth_of_several_files_adds_up);
    tcase_add_loop_test(tests, a_few_samples_are_enough_only_if_they_are_exact, 0, 2);
    tcase_add_test(tests, young_garbage_is_no_leak_but_what_is_promoted_may_be);
    tcase_add_loop_test(tests, garbage_that_piles_up_between_collections_is_no_leak, 0, 5);
    tcase_add_loop_test(tests, garbage_that_is_found_only_at_the_end_is_no_leak, 0, 2);
    tcase_add_loop_test(tests, growth_that_is_tidied_up_is_a_lesser_finding, 0, 2);
    tcase_add_test(tests, a_heap_that_is_filled_and_then_left_alone_is_no_leak);
    tcase_add_test(tests, before_a_flight_recorders_window_the_survivors_tell);
    tcase_add_test(tests, a_small_leak_is_found_among_a_sites_own_turnover);
    tcase_add_loop_test(tests, workers_that_each_leak_little_add_up, 0, 2);
    tcase_add_loop_test(tests, an_array_that_doubles_is_a_leak_wherever_the_run_ends, 0, 6);
    tcase_add_loop_test(tests, a_flight_recorder_tells_what_an_array_outgrew, 0, 2);
    tcase_add_loop_test(
        tests, a_pool_that_keeps_ever_larger_blocks_grows_at_the_pace_of_its_filling, 0, 3);
    tcase_add_loop_test(tests, the_interval_of_a_rate_holds_the_truth_when_growth_comes_in_steps, 0,
                        10);
    tcase_add_loop_test(tests, a_site_is_no_suspect_while_rss_and_the_allocators_total_are_level, 0,
                        LENGTH_OF(witnesses));
    tcase_add_test(tests, a_leak_under_load_is_found_though_the_program_then_ticks_over);
    tcase_add_loop_test(tests, an_array_that_only_the_exit_frees_is_a_leak, 0, 2);
    tcase_add_loop_test(tests, collected_blocks_count_once_they_survive_a_collection, 0,
                        LENGTH_OF(late_deaths));
}
