/* Weak references, finalisers and outside memory. Loop tests run for young objects, then old. */
#include "tests/gc/support.h"

#include <errno.h>

static int finalized;
static struct pair *rooted;
static struct memgc_weak *weak;

static void open_with_roots(void)
{
    open_checked_heap();
    memgc_root(self, &rooted);
    memgc_root(self, &weak);
}

/* Lets go of `rooted`, in the nursery or after promoting it, and collects that generation. */
static void drop_and_collect(bool old)
{
    if (old)
        memgc_collect(self, MEMGC_MINOR);
    rooted = NULL;
    memgc_collect(self, old ? MEMGC_FULL : MEMGC_MINOR);
}

static void count(struct memgc_mutator *mutator, void *object, void *context)
{
    (void)mutator, (void)object, (void)context;
    finalized++;
}

START_TEST(a_weak_reference_follows_its_target_and_then_is_cleared)
{
    open_with_roots();
    rooted = make_list(3);
    weak = memgc_weak_new(self, rooted);
    if (_i)
        memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_eq(memgc_weak_get(self, weak), rooted);
    drop_and_collect(_i);
    ck_assert_ptr_null(memgc_weak_get(self, weak));
    weak = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

START_TEST(a_weak_reference_to_an_immediate_lasts)
{
    open_with_roots();
    weak = memgc_weak_new(self, (void *)43);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_eq(memgc_weak_get(self, weak), (void *)43);
}
END_TEST

START_TEST(reading_a_weak_reference_during_marking_keeps_the_target)
{
    open_with_roots();
    struct pair *ballast = make_list(20000);
    memgc_root(self, &ballast);
    rooted = make_list(3);
    weak = memgc_weak_new(self, rooted);
    memgc_collect(self, MEMGC_FULL);
    rooted = NULL;
    uint64_t finished = stats_now().major_collections;
    memgc_collect(self, MEMGC_SLICE);
    rooted = memgc_weak_get(self, weak);
    while (stats_now().major_collections == finished)
        memgc_collect(self, MEMGC_SLICE);
    assert_list(rooted, 3);
}
END_TEST

static void check_and_revive(struct memgc_mutator *mutator, void *object, void *context)
{
    ck_assert_ptr_eq(context, &rooted);
    ck_assert_ptr_null(memgc_weak_get(mutator, weak));
    memgc_collect(mutator, MEMGC_FULL);
    assert_list(object, 50);
    rooted = object;
    finalized++;
}

START_TEST(a_finalizer_runs_once_on_a_whole_object_after_weak_references_are_cleared)
{
    open_with_roots();
    rooted = make_list(50);
    weak = memgc_weak_new(self, rooted);
    ck_assert_int_eq(memgc_finalizer_add(self, rooted, check_and_revive, &rooted), 0);
    drop_and_collect(_i);
    ck_assert_int_eq(finalized, 1);
    weak = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 50 * PAIR_WORDS);
    rooted = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    ck_assert_int_eq(finalized, 1);
}
END_TEST

START_TEST(every_finalizer_in_a_cycle_runs)
{
    open_with_roots();
    rooted = make_list(2);
    MEMGC_SET(self, rooted->next->next, rooted);
    memgc_finalizer_add(self, rooted, count, NULL);
    memgc_finalizer_add(self, rooted, count, NULL);
    memgc_finalizer_add(self, rooted->next, count, NULL);
    drop_and_collect(_i);
    ck_assert_int_eq(finalized, 3);
}
END_TEST

static void read_own_weak_reference(struct memgc_mutator *mutator, void *object, void *kept)
{
    memgc_collect(mutator, MEMGC_FULL);
    ck_assert_ptr_eq(memgc_weak_get(mutator, ((struct pair *)object)->item), *(void **)kept);
    finalized++;
}

START_TEST(a_weak_reference_that_only_a_finalized_object_holds_stays_right)
{
    open_with_roots();
    struct pair *kept = make_list(1);
    memgc_root(self, &kept);
    rooted = make_list(1);
    MEMGC_SET(self, rooted->item, memgc_weak_new(self, kept));
    memgc_finalizer_add(self, rooted, read_own_weak_reference, &kept);
    drop_and_collect(_i);
    ck_assert_int_eq(finalized, 1);
}
END_TEST

START_TEST(postponed_finalizers_run_when_the_outermost_bracket_ends)
{
    open_with_roots();
    memgc_finalizer_add(self, make_list(1), count, NULL);
    memgc_postpone_begin(self);
    memgc_postpone_begin(self);
    memgc_collect(self, MEMGC_FULL);
    memgc_postpone_end(self);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_int_eq(finalized, 0);
    memgc_postpone_end(self);
    ck_assert_int_eq(finalized, 1);
}
END_TEST

static void collect_and_vanish(void *unused)
{
    memgc_finalizer_add(self, make_list(1), count, NULL);
    memgc_postpone_begin(self);
    memgc_collect(self, MEMGC_MINOR);
    pthread_exit(unused);
}

START_TEST(finalizers_outlive_the_thread_that_was_to_run_them)
{
    open_with_roots();
    join_thread(start_thread(collect_and_vanish, NULL));
    ck_assert_int_eq(finalized, 0);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_int_eq(finalized, 1);
}
END_TEST

START_TEST(outside_memory_brings_collections_forward)
{
    enum { BUFFERS = 200, BUFFER_BYTES = 4 * MIB };
    open_heap((struct memgc_options){0});
    memgc_root(self, &rooted);
    for (int i = 0; i < BUFFERS; i++) {
        rooted = _i ? memgc_new_pinned(self, &pair_type, 0) : cons(i, NULL);
        ck_assert_int_eq(memgc_external_add(self, rooted, BUFFER_BYTES), 0);
        ck_assert_uint_le(stats_now().external_bytes, 12 * BUFFER_BYTES);
    }
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_eq(stats_now().external_bytes, BUFFER_BYTES);
    ck_assert_int_eq(memgc_external_add(self, rooted, SIZE_MAX), -EINVAL);
}
END_TEST

START_TEST(garbage_that_waits_for_finalizers_adds_no_headroom)
{
    enum { BUFFERS = 4000, BUFFER_BYTES = 64 * KIB };
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB, .growth_percent = 400});
    memgc_root(self, &rooted);
    for (int i = 0; i < BUFFERS; i++) {
        rooted = memgc_new_pinned(self, &pair_type, _i ? 0 : BUFFER_BYTES);
        memgc_external_add(self, rooted, _i ? BUFFER_BYTES : 0);
        memgc_finalizer_add(self, rooted, count, NULL);
    }
    ck_assert_int_gt(finalized, BUFFERS - 200);
    ck_assert_uint_gt(stats_now().major_collections, 50);
}
END_TEST

START_TEST(at_the_limit_finalizers_run_before_an_allocation_fails)
{
    open_heap((struct memgc_options){.limit_bytes = 8 * MIB});
    for (int i = 0; i < 5; i++) {
        void *buffer = memgc_new_array(self, &bytes_type, 4 * MIB);
        ck_assert_ptr_nonnull(buffer);
        memgc_finalizer_add(self, buffer, count, NULL);
    }
}
END_TEST

static atomic_bool collected, adopted;

static void note_adoption(struct memgc_mutator *mutator, void *object, void *context)
{
    (void)mutator, (void)object, (void)context;
    atomic_store(&adopted, true);
}

static void collect_and_wait(struct memgc_mutator *mutator, void *object, void *context)
{
    (void)object, (void)context;
    memgc_finalizer_add(mutator, make_list(1), note_adoption, NULL);
    memgc_collect(mutator, MEMGC_MINOR);
    atomic_store(&collected, true);
    await(&adopted);
}

static void finalize_slowly(void *unused)
{
    (void)unused;
    memgc_finalizer_add(self, make_list(1), collect_and_wait, NULL);
    memgc_collect(self, MEMGC_MINOR);
}

START_TEST(a_thread_that_is_busy_with_a_finalizer_leaves_new_ones_to_others)
{
    open_with_roots();
    pthread_t thread = start_thread(finalize_slowly, NULL);
    await(&collected);
    memgc_poll(self);
    ck_assert(atomic_load(&adopted));
    join_thread(thread);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, garbage_that_waits_for_finalizers_adds_no_headroom, 0, 2);
    tcase_add_test(tests, at_the_limit_finalizers_run_before_an_allocation_fails);
    tcase_add_test(tests, a_thread_that_is_busy_with_a_finalizer_leaves_new_ones_to_others);
    tcase_add_loop_test(tests, a_weak_reference_follows_its_target_and_then_is_cleared, 0, 2);
    tcase_add_test(tests, a_weak_reference_to_an_immediate_lasts);
    tcase_add_test(tests, reading_a_weak_reference_during_marking_keeps_the_target);
    tcase_add_loop_test(
        tests, a_finalizer_runs_once_on_a_whole_object_after_weak_references_are_cleared, 0, 2);
    tcase_add_loop_test(tests, every_finalizer_in_a_cycle_runs, 0, 2);
    tcase_add_loop_test(tests, a_weak_reference_that_only_a_finalized_object_holds_stays_right, 0,
                        2);
    tcase_add_test(tests, postponed_finalizers_run_when_the_outermost_bracket_ends);
    tcase_add_test(tests, finalizers_outlive_the_thread_that_was_to_run_them);
    tcase_add_loop_test(tests, outside_memory_brings_collections_forward, 0, 2);
}
