/* The set of ranges, against an array. */
#include "encoder/range_set.h"
#include "tests/support/unit.h"

enum { CELLS = 1000, CELL_BYTES = 16 };

START_TEST(the_next_range_is_found_through_any_changes)
{
    struct range_set set = {0};
    bool present[CELLS] = {0};
    uint64_t random = test_seed();
    for (int step = 0; step < 20000; step++) {
        uint64_t cell = test_random(&random, CELLS), start = cell * CELL_BYTES;
        if (present[cell])
            memgc_range_set_remove(&set, start);
        else if (!memgc_range_set_add(&set, (struct mapped_range){start, start + CELL_BYTES, 0, 0}))
            ck_abort();
        present[cell] = !present[cell];

        uint64_t address = test_random(&random, (uint64_t)CELLS * CELL_BYTES);
        uint64_t expected = address / CELL_BYTES;
        while (expected < CELLS && !present[expected])
            expected++;
        const struct mapped_range *found = memgc_range_set_next(&set, address);
        if ((found ? found->start / CELL_BYTES : CELLS) != expected)
            ck_abort_msg("wrong at step %d", step);
    }
    ck_assert_uint_le(set.used, CELLS);
    memgc_range_set_clear(&set);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_next_range_is_found_through_any_changes);
}
