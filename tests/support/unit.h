/* What every unit test shares: main(), which reports in TAP, and seeded random numbers. */
#ifndef TESTS_SUPPORT_UNIT_H
#define TESTS_SUPPORT_UNIT_H

#include <check.h>
#include <stdint.h>

/* Each test program defines this, and adds its tests to `tests`. */
void add_tests(TCase *tests);

/* TEST_SEED from the environment, or a fixed number. main() prints it. */
uint64_t test_seed(void);

/* Advances `state`, which may start at any value, and returns a number below `bound`. */
uint64_t test_random(uint64_t *state, uint64_t bound);

#endif
