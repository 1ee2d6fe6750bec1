/* Runs the two programs beside this one, which are built with the same sanitizer. TEST_RUNS sets
 * how many times. */
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>

static void assert_prints(const char *program, const char *expected, int runs)
{
    const char *emulator = getenv("TEST_EMULATOR"), *wanted_runs = getenv("TEST_RUNS");
    char command[512];
    snprintf(command, sizeof command, "exec %s tests/profile/%s", emulator ? emulator : "",
             program);
    for (runs = wanted_runs ? atoi(wanted_runs) : runs; runs > 0; runs--) {
        char output[1024] = "";
        FILE *stream = popen(command, "r");
        ck_assert_ptr_nonnull(stream);
        ck_assert_uint_gt(fread(output, 1, sizeof output - 1, stream), 0);
        ck_assert_int_eq(pclose(stream), 0);
        ck_assert_str_eq(output, expected);
    }
}

START_TEST(callbacks_may_block_on_each_other)
{
    assert_prints("blocking_in_callback", "50000 and 50000 callbacks\n", 2);
}
END_TEST

START_TEST(the_collecting_thread_delivers_what_a_blocked_one_does_not_hold)
{
    assert_prints("moved_while_blocking",
                  "T1: alloc\n"
                  "    major alloc\n"
                  "T2: alloc\n"
                  "    minor alloc\n"
                  "T2: minor GC\n"
                  "    promoting...\n"
                  "T1: major GC\n"
                  "    major dealloc: major block\n"
                  "    ...done promoting\n"
                  "T2: done\n"
                  "T1: major GC\n"
                  "    major dealloc: promoted block\n"
                  "T1: done\n",
                  10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, callbacks_may_block_on_each_other);
    tcase_add_test(tests, the_collecting_thread_delivers_what_a_blocked_one_does_not_hold);
}
