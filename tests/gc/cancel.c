/* Cancelling a finaliser, at each stage of its life. */
#include "tests/gc/support.h"

#include <errno.h>

enum { SLOTS = 2000, STEPS = 30000 };

static void count(struct memgc_mutator *mutator, void *object, void *counter)
{
    (void)mutator, (void)object;
    ++*(int *)counter;
}

START_TEST(only_the_finalizer_that_is_named_is_cancelled)
{
    open_checked_heap();
    int runs[3] = {0};
    struct pair *pair = cons(0, NULL);
    memgc_root(self, &pair);
    for (size_t i = 0; i < 4; i++)
        ck_assert_int_eq(memgc_finalizer_add(self, pair, count, &runs[i % 3]), 0);
    ck_assert_int_eq(memgc_finalizer_remove(self, pair, count, &runs[0]), 0);
    memgc_collect(self, _i);
    ck_assert_int_eq(memgc_finalizer_remove(self, pair, count, &runs[1]), 0);
    ck_assert_int_eq(memgc_finalizer_remove(self, pair, count, &runs[1]), -ENOENT);
    ck_assert_int_eq(memgc_finalizer_remove(self, NULL, count, &runs[2]), -ENOENT);
    pair = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert(runs[0] == 1 && runs[1] == 0 && runs[2] == 1);
}
END_TEST

static void cancel_partner(struct memgc_mutator *mutator, void *object, void *counter)
{
    struct pair *pair = object;
    ++*(int *)counter;
    ck_assert_int_eq(memgc_finalizer_remove(mutator, pair, cancel_partner, counter), -ENOENT);
    ck_assert_int_eq(memgc_finalizer_remove(mutator, pair->next, cancel_partner, counter), 0);
}

START_TEST(a_finalizer_cancels_that_of_an_object_that_died_with_its_own)
{
    open_checked_heap();
    int runs = 0;
    struct pair *pair = NULL;
    memgc_root(self, &pair);
    for (int round = 1; round <= 4; round++) {
        pair = make_list(2);
        MEMGC_SET(self, pair->next->next, pair);
        memgc_finalizer_add(self, pair, cancel_partner, &runs);
        memgc_finalizer_add(self, pair->next, cancel_partner, &runs);
        if (round % 2 == _i)
            memgc_collect(self, MEMGC_MINOR);
        pair = NULL;
        memgc_collect(self, MEMGC_FULL);
        ck_assert_int_eq(runs, round);
    }
}
END_TEST

/* The list is long enough to be gone through in several slices, with cancellations between. */
START_TEST(each_finalizer_runs_once_unless_it_is_cancelled)
{
    static int runs[STEPS], expected[STEPS];
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB});
    uint64_t random = test_seed();
    struct pair **slots = memgc_new_array(self, &refs_type, SLOTS);
    memgc_root(self, &slots);
    for (long step = 0; step < STEPS; step++) {
        size_t slot = test_random(&random, SLOTS);
        if (slots[slot] && test_random(&random, 2) == 0) {
            long born = slots[slot]->value;
            expected[born] = memgc_finalizer_remove(self, slots[slot], count, &runs[born]);
        }
        MEMGC_SET(self, slots[slot], cons(step, NULL));
        expected[step] = memgc_finalizer_add(self, slots[slot], count, &runs[step]) == 0;
        if (step % 50 == 0)
            memgc_collect(self, MEMGC_SLICE);
    }
    slots = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert_mem_eq(runs, expected, sizeof runs);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_the_finalizer_that_is_named_is_cancelled, 0, 3);
    tcase_add_loop_test(tests, a_finalizer_cancels_that_of_an_object_that_died_with_its_own, 0, 2);
    tcase_add_test(tests, each_finalizer_runs_once_unless_it_is_cancelled);
}
