/* Figures over time: series, a history's timeline, and rates. */
#include "tools/analysis/series.h"
#include "tests/analysis/script.h"
#include "tests/support/unit.h"
#include "tools/analysis/history.h"
#include "tools/analysis/live/rates.h"

#include <math.h>

/* The model has a point for each microsecond, and merges only at the end. */
START_TEST(merging_on_the_way_is_the_same_as_merging_at_the_end)
{
    enum { LIMIT = 16, SPAN_US = 1000, SHIFT = 6 };
    struct series series = {.kind = _i, .limit = LIMIT};
    double model[LIMIT] = {0};
    double level = 0;
    uint64_t random = test_seed();
    for (uint64_t us = 0; us < SPAN_US; us++) {
        double *point = &model[us >> SHIFT];
        if (_i == SERIES_LEVEL)
            *point = fmax(*point, level);
        if (test_random(&random, 40) == 0) {
            level = (double)test_random(&random, 1000);
            series_record(&series, us, level);
            *point = _i == SERIES_TOTAL ? *point + level : fmax(*point, level);
        }
    }
    series_extend(&series, SPAN_US - 1);
    ck_assert_uint_eq(series.shift, SHIFT);
    ck_assert_uint_eq(series.count, LIMIT);
    ck_assert_mem_eq(series.points, model, sizeof model);
    series_clear(&series);
}
END_TEST

START_TEST(a_line_joins_readings_but_does_not_lead_up_to_the_first)
{
    struct series series = {.kind = SERIES_LEVEL, .limit = 8};
    series_interpolate(&series, 0, 2, 10);
    series_interpolate(&series, 2, 5, 40);
    const double expected[] = {0, 0, 10, 20, 30, 40};
    ck_assert_mem_eq(series.points, expected, sizeof expected);
    series_clear(&series);
}
END_TEST

START_TEST(columns_keep_a_peak_and_go_on_at_the_last_level)
{
    struct series series = {.kind = SERIES_LEVEL, .limit = 64};
    series_record(&series, 12, 9);
    series_record(&series, 13, 2);
    double columns[4];
    ck_assert_double_eq(series_resample(&series, 39, columns, 4), 9);
    const double expected[] = {0, 9, 2, 2};
    ck_assert_mem_eq(columns, expected, sizeof expected);
    series_clear(&series);
}
END_TEST

START_TEST(files_add_up_while_they_last)
{
    static const char script[] = "info 1\nmalloc 1 1 kept\nusage 100\npause major 0 %d 0 full\n"
                                 "at %d\nnote end\n";
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_STACKS);
    struct history *history = history_create(analysis);
    script_analyse(analysis, script, 700, 1000);
    script_analyse(analysis, script, 500, 4000);

    const struct series *tracks = history->timeline.tracks;
    ck_assert_uint_eq(tracks[TRACK_RSS].count, 1001);
    ck_assert_double_eq(tracks[TRACK_LIVE].points[250], 16);
    ck_assert_double_eq(tracks[TRACK_LIVE].points[1000], 8);
    ck_assert_double_eq(tracks[TRACK_RSS].points[250], 200);
    ck_assert_double_eq(tracks[TRACK_RSS].points[251], 100);
    ck_assert_double_eq(tracks[TRACK_PAUSES + MEMGC_TRACE_PAUSE_MAJOR].points[0], 2);
    ck_assert_double_eq(tracks[TRACK_PAUSED_NS + MEMGC_TRACE_PAUSE_MAJOR].points[0], 1200);
    ck_assert_double_eq(tracks[TRACK_LONGEST_NS + MEMGC_TRACE_PAUSE_MAJOR].points[0], 700);
    history_destroy(history);
    analysis_destroy(analysis);
}
END_TEST

START_TEST(a_rate_forgets_what_is_two_marks_old)
{
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_STACKS);
    struct rates rates = {analysis, .now_us = 2000000};
    script_analyse(analysis, "info 1\nmalloc 100 100 early\n");
    rates_mark(&rates);
    ck_assert_double_eq(rates_bytes_per_second(&rates, MEASURE_ALLOCATED), 400);
    script_analyse(analysis, "info 1\nmalloc 10 10 late\n");
    rates.now_us = 4000000;
    rates_mark(&rates);
    ck_assert_double_eq(rates_bytes_per_second(&rates, MEASURE_ALLOCATED), 40);
    rates_reset(&rates);
    ck_assert_double_eq(rates_bytes_per_second(&rates, MEASURE_ALLOCATED), 220);
    analysis_destroy(analysis);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, merging_on_the_way_is_the_same_as_merging_at_the_end, SERIES_TOTAL,
                        SERIES_LEVEL + 1);
    tcase_add_test(tests, a_line_joins_readings_but_does_not_lead_up_to_the_first);
    tcase_add_test(tests, columns_keep_a_peak_and_go_on_at_the_last_level);
    tcase_add_test(tests, files_add_up_while_they_last);
    tcase_add_test(tests, a_rate_forgets_what_is_two_marks_old);
}
