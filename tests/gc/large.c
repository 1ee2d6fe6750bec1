/* Shapes that would overflow a recursive collector, or a mark stack with an entry per field. */
#include "tests/gc/support.h"

START_TEST(a_list_of_ten_million_cells_survives)
{
    enum { CELLS = 10000000 };
    /* In the loop's second run, the whole list is promoted at once. */
    open_heap((struct memgc_options){.nursery_bytes = _i ? 512 * MIB : 0, .workers = 1});
    struct pair *list = make_list(CELLS);
    memgc_root(self, &list);
    ck_assert_uint_eq(live_words_after_full_collection(), (uint64_t)CELLS * PAIR_WORDS);
    assert_list(list, CELLS);
}
END_TEST

START_TEST(an_array_of_a_hundred_million_fields_survives)
{
    enum { FIELDS = 100000000, STRIDE = 101, PAIRS = (FIELDS - 1) / STRIDE + 1 };
    open_heap((struct memgc_options){0});
    struct pair **array = memgc_new_array(self, &refs_type, FIELDS);
    ck_assert_ptr_nonnull(array);
    memgc_root(self, &array);
    for (long i = FIELDS - 1; i >= 0; i -= STRIDE)
        MEMGC_SET(self, array[i], cons(i, NULL));
    ck_assert_uint_eq(live_words_after_full_collection(), 1 + FIELDS + PAIRS * PAIR_WORDS);
    ck_assert_uint_eq(memgc_length(array), FIELDS);
    long right = 0;
    for (long i = FIELDS - 1; i >= 0; i -= STRIDE)
        right += array[i]->value == i;
    ck_assert_int_eq(right, PAIRS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_list_of_ten_million_cells_survives, 0, 2);
    tcase_add_test(tests, an_array_of_a_hundred_million_fields_survives);
}
