/* What moves and what stays: conservative stacks, pins, hashes and compaction. */
#include "tests/gc/fiber.h"

#include <stdlib.h>
#include <string.h>

enum { CHECKED = MEMGC_VERIFY, MANY = 20000, KEEP_ONE_IN = 50 };

/* A conservative heap cannot recognise an address in this form. */
static uintptr_t hidden(const void *object)
{
    return ~(uintptr_t)object;
}

static __attribute__((noinline)) void wipe_stack(void)
{
    char junk[16 * KIB];
    explicit_bzero(junk, sizeof junk);
}

static void collect_in_every_way(void)
{
    wipe_stack();
    churn(64 * KIB);
    memgc_collect(self, MEMGC_MINOR);
    memgc_collect(self, MEMGC_SLICE);
    memgc_collect(self, MEMGC_FULL);
    churn(64 * KIB);
}

static __attribute__((noinline)) uintptr_t word_near_new_bytes(size_t length, uintptr_t offset)
{
    char *bytes = memgc_new_array(self, &bytes_type, length);
    memset(bytes, 'x', length);
    return (uintptr_t)bytes + offset;
}

START_TEST(a_word_that_points_into_an_object_keeps_it_in_place)
{
    static const size_t lengths[] = {8, 1000, 5000, 200 * KIB, 5 * MIB};
    size_t length = lengths[_i];
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_CONSERVATIVE | MEMGC_COMPACT});
    const uintptr_t offsets[] = {0, 3, length / 2, length, UINT64_C(0xfffc) << 48};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        volatile uintptr_t word = word_near_new_bytes(length, offsets[i]);
        collect_in_every_way();
        const char *bytes = (char *)(word - offsets[i]);
        ck_assert_uint_eq(memgc_length(bytes), length);
        ck_assert(bytes[0] == 'x' && bytes[length - 1] == 'x');
    }
}
END_TEST

START_TEST(what_no_stack_holds_still_moves_and_dies)
{
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_CONSERVATIVE});
    static uintptr_t places[1000];
    struct pair *list = make_list(1000);
    size_t count = 0, moved = 0;
    for (struct pair *pair = list; pair; pair = pair->next)
        places[count++] = hidden(pair);
    collect_in_every_way();
    assert_list(list, 1000);
    for (struct pair *pair = list, *next; pair; pair = next) {
        moved += places[1000 - count--] != hidden(pair);
        next = pair->next;
        MEMGC_SET(self, pair->next, NULL);
    }
    ck_assert_uint_gt(moved, 950);
    ck_assert_uint_lt(live_words_after_full_collection(), 50 * PAIR_WORDS);
}
END_TEST

static long sum_in_frames(long depth) /* NOLINT(misc-no-recursion) */
{
    if (depth == 0)
        return 0;
    struct pair *volatile pair = memgc_new(self, &pair_type);
    long below = sum_in_frames(depth - 1);
    MEMGC_SET(self, pair->next, cons(depth, NULL));
    churn(256);
    return below + pair->next->value;
}

START_TEST(a_deep_stack_may_hold_many_nurseries_of_objects)
{
    open_heap((struct memgc_options){
        .nursery_bytes = 32 * KIB,
        .limit_bytes = _i ? MIB : 0,
        .flags = CHECKED | MEMGC_CONSERVATIVE | MEMGC_COMPACT,
    });
    for (int round = 0; round < 2; round++)
        ck_assert_int_eq(sum_in_frames(4000), 4000 * 4001 / 2);
    ck_assert_uint_lt(live_words_after_full_collection(), 400 * PAIR_WORDS);
}
END_TEST

static atomic_bool is_waiting, may_go_on;

static void hold_a_list_while_blocked(void *argument)
{
    (void)argument;
    struct pair *list = make_list(100);
    atomic_store(&is_waiting, true);
    await(&may_go_on);
    assert_list(list, 100);
}

START_TEST(the_stack_of_a_blocked_thread_counts)
{
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_CONSERVATIVE | MEMGC_COMPACT});
    pthread_t thread = start_thread(hold_a_list_while_blocked, NULL);
    await(&is_waiting);
    collect_in_every_way();
    collect_in_every_way();
    atomic_store(&may_go_on, true);
    join_thread(thread);
}
END_TEST

static void hold_a_list_while_suspended(void *argument)
{
    (void)argument;
    struct pair *list = NULL;
    for (long i = 0; i < 3; i++) {
        list = cons(i, list);
        if (i == 1)
            memgc_collect(self, MEMGC_FULL);
        fiber_yield();
        assert_list(list, i + 1);
    }
}

START_TEST(the_stacks_of_coroutines_count)
{
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_CONSERVATIVE | MEMGC_COMPACT});
    struct fiber *fiber = fiber_new(hold_a_list_while_suspended, NULL);
    for (struct pair *list = make_list(10); fiber_resume(fiber); list = make_list(10)) {
        assert_list(list, 10);
        collect_in_every_way();
    }
    fiber_free(fiber);
}
END_TEST

/* Leaves a list of one pair in KEEP_ONE_IN, thinly spread over the old space. */
static struct pair *make_thin_list(long count)
{
    memgc_scope scope = memgc_scope_open(self);
    struct pair *list = make_list(count * KEEP_ONE_IN);
    memgc_root(self, &list);
    memgc_collect(self, MEMGC_MINOR);
    for (struct pair *pair = list; pair; pair = pair->next) {
        struct pair *next = pair;
        for (int i = 0; i < KEEP_ONE_IN; i++)
            next = next->next;
        pair->value /= KEEP_ONE_IN;
        MEMGC_SET(self, pair->next, next);
    }
    memgc_scope_close(self, scope);
    return list;
}

START_TEST(old_objects_move_only_if_the_heap_compacts)
{
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB, .flags = _i ? MEMGC_COMPACT : 0});
    struct pair *list = make_thin_list(MANY);
    memgc_root(self, &list);
    for (struct pair *pair = list; pair; pair = pair->next)
        pair->item = (char *)pair + 1;
    memgc_collect(self, MEMGC_FULL);
    memgc_verify(self);
    assert_list(list, MANY);
    size_t moved = 0;
    for (struct pair *pair = list; pair; pair = pair->next)
        moved += pair->item != (char *)pair + 1;
    ck_assert(_i ? moved > MANY * 9 / 10 : moved == 0);
    ck_assert_int_eq(stats_now().heap_words * 8 < 8 * MIB, _i);
}
END_TEST

START_TEST(compaction_comes_before_an_allocation_fails)
{
    open_heap((struct memgc_options){.limit_bytes = 16 * MIB, .flags = _i ? MEMGC_COMPACT : 0});
    struct pair *list = make_thin_list(6000);
    memgc_root(self, &list);
    ck_assert_int_eq(memgc_new_array(self, &bytes_type, 8 * MIB) != NULL, _i);
    assert_list(list, 6000);
}
END_TEST

START_TEST(pins_nest_and_hold_through_compaction)
{
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_STRESS | MEMGC_COMPACT});
    struct pair *pinned = memgc_pin(self, cons(7, NULL)), *place = pinned;
    memgc_root(self, &pinned);
    struct pair *born_pinned = memgc_new_pinned(self, &pair_type, 0), *birthplace = born_pinned;
    memgc_root(self, &born_pinned);
    ck_assert_ptr_eq(memgc_pin(self, pinned), place);
    for (int pins = 2; pins >= 0; pins--) {
        memgc_collect(self, MEMGC_FULL);
        ck_assert_int_eq(pinned == place, pins > 0);
        if (pins > 0)
            memgc_unpin(self, pinned);
    }
    ck_assert_int_eq(pinned->value, 7);
    ck_assert_ptr_eq(born_pinned, birthplace);
}
END_TEST

static void unpin_twice(void)
{
    open_checked_heap();
    void *object = memgc_pin(self, cons(0, NULL));
    memgc_unpin(self, object);
    memgc_unpin(self, object);
}

START_TEST(an_unpin_too_many_is_caught)
{
    assert_aborts(unpin_twice, "memgc_pin() does not hold");
}
END_TEST

static void collect_while_finalized(struct memgc_mutator *mutator, void *object, void *calls)
{
    memgc_collect(mutator, MEMGC_FULL);
    *(long *)calls += ((struct pair *)object)->value;
}

START_TEST(finalizers_and_weak_references_follow_a_compaction)
{
    open_heap((struct memgc_options){.flags = CHECKED | MEMGC_STRESS | MEMGC_COMPACT});
    long sum = 0;
    struct pair *pair = cons(7, NULL);
    memgc_root(self, &pair);
    struct memgc_weak *weak = memgc_weak_new(self, pair);
    memgc_root(self, &weak);
    ck_assert_int_eq(memgc_finalizer_add(self, pair, collect_while_finalized, &sum), 0);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_eq(memgc_weak_get(self, weak), pair);
    pair = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert_int_eq(sum, 7);
    ck_assert_ptr_null(memgc_weak_get(self, weak));
}
END_TEST

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

START_TEST(hashes_last_and_differ)
{
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB, .flags = _i ? MEMGC_COMPACT : 0});
    static uint64_t hashes[MANY];
    struct pair *list = make_thin_list(MANY / 2);
    memgc_root(self, &list);
    for (struct pair *pair = list; pair; pair = pair->next)
        hashes[pair->value] = memgc_hash(self, pair);
    for (long i = MANY / 2; i < MANY; i++) {
        list = cons(i, list);
        hashes[i] = memgc_hash(self, list);
        memgc_hash(self, cons(0, NULL));
    }
    collect_in_every_way();
    size_t changed = 0, equal = 0, odd = 0;
    for (struct pair *pair = list; pair; pair = pair->next)
        changed += hashes[pair->value] != memgc_hash(self, pair);
    qsort(hashes, MANY, sizeof *hashes, by_value);
    for (size_t i = 1; i < MANY; i++) {
        equal += hashes[i] == hashes[i - 1];
        odd += hashes[i] % 2;
    }
    ck_assert_uint_eq(changed, 0);
    ck_assert_uint_eq(equal, 0);
    ck_assert(odd > MANY * 45 / 100 && odd < MANY * 55 / 100); /* 14 standard deviations */
    list = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_word_that_points_into_an_object_keeps_it_in_place, 0, 5);
    tcase_add_test(tests, what_no_stack_holds_still_moves_and_dies);
    tcase_add_loop_test(tests, a_deep_stack_may_hold_many_nurseries_of_objects, 0, 2);
    tcase_add_test(tests, the_stack_of_a_blocked_thread_counts);
    tcase_add_test(tests, the_stacks_of_coroutines_count);
    tcase_add_loop_test(tests, old_objects_move_only_if_the_heap_compacts, 0, 2);
    tcase_add_loop_test(tests, compaction_comes_before_an_allocation_fails, 0, 2);
    tcase_add_test(tests, pins_nest_and_hold_through_compaction);
    tcase_add_test(tests, an_unpin_too_many_is_caught);
    tcase_add_test(tests, finalizers_and_weak_references_follow_a_compaction);
    tcase_add_loop_test(tests, hashes_last_and_differ, 0, 2);
}
