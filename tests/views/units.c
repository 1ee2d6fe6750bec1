/* Quantities as people type them and read them, and the analysis's hash table. */
#include "tools/support/units.h"
#include "tests/support/unit.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"

START_TEST(sizes_mean_the_same_however_they_are_spelled)
{
    static const char *const spellings[] = {"8388608",    "8M",      "8m",   "8MiB",
                                            "8MB",        "8 mib",   " 8M ", "8192K\r\n",
                                            "0.0078125G", "8388608B"};
    for (size_t i = 0; i < LENGTH_OF(spellings); i++) {
        uint64_t bytes = 0;
        ck_assert_msg(parse_size(spellings[i], &bytes) && bytes == 8388608, "%s", spellings[i]);
    }
}
END_TEST

START_TEST(what_is_no_quantity_is_refused)
{
    static const char *const bad[] = {"",    " ",   ".",   "-1",     "1,5",   "1_000",
                                      "nan", "inf", "8 X", "1e5000", "1 2 3", "M"};
    uint64_t whole;
    double real;
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        ck_assert_msg(!parse_size(bad[i], &whole) && !parse_duration(bad[i], &whole) &&
                          !parse_count(bad[i], &whole) && !parse_rate(bad[i], &real),
                      "%s", bad[i]);
    ck_assert(!parse_size("16777216T", &whole));
    ck_assert(!parse_count("1.5", &whole));
    ck_assert(!parse_rate("1.01", &real) && !parse_rate("1/0", &real) && !parse_rate("0/0", &real));
    ck_assert(!parse_percent("5", &real));
}
END_TEST

START_TEST(durations_and_rates_take_their_units)
{
    static const char *const durations[] = {"90", "90s", "1.5m", "1.5 min", "90000MS", "9e7us"};
    for (size_t i = 0; i < LENGTH_OF(durations); i++) {
        uint64_t ns = 0;
        ck_assert_msg(parse_duration(durations[i], &ns) && ns == 90000000000, "%s", durations[i]);
    }
    static const char *const rates[] = {"1e-4", "1E-04", ".0001", "1/10000", "1 / 1e4", "0.01%"};
    for (size_t i = 0; i < LENGTH_OF(rates); i++) {
        double rate = 0;
        ck_assert_msg(parse_rate(rates[i], &rate), "%s", rates[i]);
        ck_assert_double_eq_tol(rate, 1e-4, 1e-19);
    }
}
END_TEST

START_TEST(figures_have_three_digits_also_where_units_change)
{
    const struct {
        struct human made;
        const char *expected;
    } cases[] = {
        {human_bytes(-0.2), "0 B"},
        {human_bytes(999), "999 B"},
        {human_bytes(1023), "1.00 KiB"},
        {human_bytes(10239), "10.0 KiB"},
        {human_bytes(-12.3 * 0x1p20), "-12.3 MiB"},
        {human_count(999999), "1.00 M"},
        {human_duration(999.6e6), "1.00 s"},
        {human_duration(245e9), "4 min 05 s"},
        {human_duration(3 * 3600e9 - 1e9), "3 h 00 min"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        ck_assert_str_eq(cases[i].made.text, cases[i].expected);
}
END_TEST

START_TEST(the_map_agrees_with_an_array)
{
    enum { KEYS = 2000 };
    uint32_t model[KEYS] = {0};
    struct map map = {0};
    uint64_t random = test_seed();
    size_t wrong = 0;
    for (uint32_t step = 1; step < 200000; step++) {
        uint64_t key = test_random(&random, KEYS);
        wrong += map_get(&map, key) != model[key];
        if (test_random(&random, 2)) {
            map_set(&map, key, model[key] = step);
        } else {
            wrong += map_take(&map, key) != model[key];
            model[key] = 0;
        }
    }
    ck_assert_uint_eq(wrong, 0);
    map_free(&map);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_mean_the_same_however_they_are_spelled);
    tcase_add_test(tests, what_is_no_quantity_is_refused);
    tcase_add_test(tests, durations_and_rates_take_their_units);
    tcase_add_test(tests, figures_have_three_digits_also_where_units_change);
    tcase_add_test(tests, the_map_agrees_with_an_array);
}
