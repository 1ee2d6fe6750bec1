#include "base/word_table.h"
#include "tests/support/unit.h"

enum { KEYS = 3000 };

START_TEST(a_table_agrees_with_an_array)
{
    static uint64_t model[KEYS];
    struct word_table table = {0};
    uint64_t random = test_seed(), faults = 0, count = 0;
    for (uint64_t step = 1; step <= 200000; step++) {
        uint64_t key = test_random(&random, KEYS);
        struct word_entry *entry = word_table_find(&table, key);
        faults += word_table_get(&table, key) != model[key];
        count -= entry != NULL;
        if (entry && test_random(&random, 3) > 0) {
            word_table_remove(&table, entry);
            model[key] = 0;
        } else {
            faults += !word_table_put(&table, key, model[key] = step);
            count++;
        }
    }
    ck_assert_uint_eq(faults, 0);
    ck_assert_uint_eq(table.count, count);
    word_table_clear(&table);
}
END_TEST

static bool keep_few(struct word_entry *entry, void *visits)
{
    ((unsigned *)visits)[entry->value]++;
    return entry->value % 100 == 1;
}

START_TEST(a_filter_sees_each_entry_once_and_a_trim_keeps_the_rest)
{
    uint64_t random = test_seed();
    for (unsigned round = 0; round < 50; round++) {
        struct word_table table = {0};
        unsigned visits[KEYS] = {0}, faults = 0;
        uint64_t stride = 1 + test_random(&random, UINT32_MAX);
        for (uint64_t i = 0; i < KEYS; i++)
            faults += !word_table_put(&table, i * stride, i);
        size_t capacity = table.capacity;
        word_table_filter(&table, keep_few, visits);
        word_table_trim(&table);
        for (uint64_t i = 0; i < KEYS; i++)
            faults += visits[i] != 1 || !word_table_find(&table, i * stride) != (i % 100 != 1);
        ck_assert_uint_eq(faults, 0);
        ck_assert_uint_eq(table.count, KEYS / 100);
        ck_assert_uint_lt(table.capacity, capacity / 8);
        word_table_clear(&table);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_table_agrees_with_an_array);
    tcase_add_test(tests, a_filter_sees_each_entry_once_and_a_trim_keeps_the_rest);
}
