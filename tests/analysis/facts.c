/* What the analysis keeps of a trace's named facts. */
#include "tests/analysis/script.h"
#include "tests/support/unit.h"

START_TEST(the_latest_fact_of_each_key_stands_until_the_next_file)
{
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_SITES);
    script_analyse(analysis, "info 1\nfact a 1 one\nfact b 2\nat 50\nfact a 3 three again\n");
    ck_assert_uint_eq(analysis_fact(analysis, "a")->number, 3);
    ck_assert_uint_eq(analysis_fact(analysis, "a")->time_us, 50);
    ck_assert_str_eq(analysis_fact(analysis, "a")->text, "three again");
    ck_assert_str_eq(analysis_fact(analysis, "b")->text, "");
    ck_assert_ptr_null(analysis_fact(analysis, "c"));

    script_analyse(analysis, "info 1\nfact b 4\n");
    ck_assert_ptr_null(analysis_fact(analysis, "a"));
    ck_assert_uint_eq(analysis_fact(analysis, "b")->number, 4);
    analysis_destroy(analysis);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_latest_fact_of_each_key_stands_until_the_next_file);
}
