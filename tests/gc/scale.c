/* The work that the barrier, and great numbers of roots, threads and weak references, make. */
#include "runtime/gc/mutator.h"

#include "tests/gc/support.h"

#include <errno.h>
#include <stdlib.h>

/* The linker sends the inline barrier's calls here. */
void __real_memgc_store_watched_(struct memgc_mutator *mutator, void *slot, void *value);
void __wrap_memgc_store_watched_(struct memgc_mutator *mutator, void *slot, void *value);

static _Thread_local unsigned long barrier_calls;

void __wrap_memgc_store_watched_(struct memgc_mutator *mutator, void *slot, void *value)
{
    barrier_calls++;
    __real_memgc_store_watched_(mutator, slot, value);
}

static bool marking(void)
{
    return major_is_marking(&test_heap->major);
}

static void finish_major(void)
{
    for (uint64_t finished = stats_now().major_collections;
         stats_now().major_collections == finished;)
        memgc_collect(self, MEMGC_SLICE);
}

/* Gives marking enough to do for several slices. */
static void add_ballast(void)
{
    memgc_handle_new(self, "ballast", make_list(20000));
}

START_TEST(only_young_values_and_marking_take_a_store_into_the_library)
{
    open_checked_heap();
    add_ballast();
    void **array = memgc_new_array(self, &refs_type, 1000);
    memgc_root(self, &array);
    memgc_collect(self, MEMGC_FULL);
    barrier_calls = 0;
    MEMGC_SET(self, array[0], array);
    MEMGC_SET(self, array[1], NULL);
    MEMGC_SET(self, array[2], (void *)43);
    ck_assert_uint_eq(barrier_calls, 0);
    MEMGC_SET(self, array[3], cons(0, NULL));
    ck_assert_uint_eq(barrier_calls, 1);
    memgc_collect(self, MEMGC_SLICE);
    MEMGC_SET(self, array[0], NULL);
    ck_assert_uint_eq(barrier_calls, 2);
    finish_major();
    MEMGC_SET(self, array[0], array);
    ck_assert_uint_eq(barrier_calls, 2);
}
END_TEST

START_TEST(stores_alone_bring_marking_to_its_end)
{
    open_checked_heap();
    add_ballast();
    void **array = memgc_new_array(self, &refs_type, 1000);
    memgc_root(self, &array);
    memgc_collect(self, MEMGC_FULL);
    memgc_collect(self, MEMGC_SLICE);
    ck_assert(marking());
    for (int i = 0; i < 100000 && marking(); i++) {
        memgc_copy(self, array, array + 1, 999);
        memgc_poll(self);
    }
    ck_assert(!marking());
}
END_TEST

START_TEST(a_copy_finds_a_young_reference_at_any_place)
{
    enum { SLOTS = 100 };
    open_checked_heap();
    struct pair **array = memgc_new_pinned(self, &refs_type, SLOTS + 1);
    memgc_root(self, &array);
    for (long at = 0; at < SLOTS; at++) {
        struct pair *outside[SLOTS] = {0};
        outside[at] = cons(at, NULL);
        memgc_copy(self, array, outside, SLOTS);
        memgc_copy(self, array + 1, array, SLOTS);
        memgc_collect(self, MEMGC_MINOR);
        ck_assert_int_eq(array[at + 1]->value, at);
    }
}
END_TEST

static uint64_t minors_with_roots(size_t count)
{
    open_heap((struct memgc_options){.workers = 1});
    void **variables = calloc(count, sizeof *variables);
    for (size_t i = 0; i < count; i++)
        memgc_root(self, &variables[i]);
    make_list(2000000);
    uint64_t minors = stats_now().minor_collections;
    memgc_heap_destroy(test_heap);
    free(variables);
    return minors;
}

START_TEST(many_roots_make_minor_collections_rarer)
{
    ck_assert_uint_lt(2 * minors_with_roots(1000000), minors_with_roots(1));
}
END_TEST

static unsigned long scans;

static void scan_one(struct memgc_visitor *visitor, void *slot)
{
    scans++;
    memgc_visit(visitor, slot, 1);
}

enum { SCANNERS = 10000 };
static struct pair *scanned[SCANNERS];

static void add_sleeping_scanners(void)
{
    for (long i = 0; i < SCANNERS; i++) {
        memgc_scanner_add(self, "sleeper", scan_one, &scanned[i]);
        scanned[i] = cons(i, NULL);
        memgc_scanner_sleep(self, scan_one, &scanned[i]);
    }
}

START_TEST(a_sleeping_scanner_is_called_by_one_minor_collection_and_by_each_major)
{
    open_heap((struct memgc_options){0});
    add_sleeping_scanners();
    for (int i = 0; i < 10; i++)
        memgc_collect(self, MEMGC_MINOR);
    ck_assert_uint_eq(scans, SCANNERS);
    ck_assert_uint_eq(live_words_after_full_collection(), SCANNERS * PAIR_WORDS);
    ck_assert_uint_eq(scans, 2 * SCANNERS);

    ck_assert_int_eq(memgc_scanner_wake(self, scan_one, &scanned[7]), 0);
    scanned[7] = make_list(3);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_uint_eq(scans, 2 * SCANNERS + 1);
    churn(MIB);
    assert_list(scanned[7], 3);
    ck_assert_int_eq(memgc_scanner_sleep(self, scan_one, NULL), -ENOENT);
    ck_assert_int_eq(memgc_scanner_wake(self, scan_one, NULL), -ENOENT);
}
END_TEST

START_TEST(what_leaves_a_scanner_before_its_slice_has_come_is_kept)
{
    open_checked_heap();
    add_sleeping_scanners();
    struct pair *taken = NULL;
    memgc_root(self, &taken);
    memgc_collect(self, MEMGC_FULL);
    memgc_collect(self, MEMGC_SLICE);
    ck_assert_ptr_nonnull(test_heap->roots.unshaded_scanners);
    for (long i = 0; i < SCANNERS; i++) {
        (_i ? memgc_scanner_remove : memgc_scanner_wake)(self, scan_one, &scanned[i]);
        MEMGC_SET(self, scanned[i]->next, taken);
        taken = scanned[i];
        scanned[i] = NULL;
    }
    finish_major();
    assert_list(taken, SCANNERS);
}
END_TEST

START_TEST(a_scanner_that_was_added_three_times_is_removed_three_times)
{
    open_heap((struct memgc_options){0});
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(memgc_scanner_add(self, "again", scan_one, scanned), 0);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(memgc_scanner_remove(self, scan_one, scanned), 0);
    ck_assert_int_eq(memgc_scanner_remove(self, scan_one, scanned), -ENOENT);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_eq(scans, 0);
}
END_TEST

START_TEST(handles_are_shaded_in_slices_and_may_be_freed_meanwhile)
{
    enum { HANDLES = 10000 };
    static struct memgc_handle *handles[HANDLES];
    open_checked_heap();
    for (long i = 0; i < HANDLES; i++)
        handles[i] = memgc_handle_new(self, "one", cons(i, NULL));
    struct pair *taken = NULL;
    memgc_root(self, &taken);
    memgc_collect(self, MEMGC_FULL);
    memgc_collect(self, MEMGC_SLICE);
    ck_assert_ptr_nonnull(test_heap->roots.unshaded_handles);
    for (long i = 0; i < HANDLES; i++) {
        struct pair *pair = memgc_handle_get(handles[i]);
        memgc_handle_free(self, handles[i]);
        MEMGC_SET(self, pair->next, taken);
        taken = pair;
    }
    finish_major();
    assert_list(taken, HANDLES);
}
END_TEST

static uint64_t majors_with_handles(long count)
{
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB, .workers = 1});
    for (long i = 0; i < count; i++)
        memgc_handle_new(self, "empty", NULL);
    for (int i = 0; i < 200; i++)
        make_list(10000);
    uint64_t majors = stats_now().major_collections;
    memgc_heap_destroy(test_heap);
    return majors;
}

START_TEST(many_handles_make_major_collections_rarer)
{
    ck_assert_uint_lt(6 * majors_with_handles(200000), majors_with_handles(0));
}
END_TEST

enum { MORTALS = 10000 };
static struct memgc_weak **weaks;
static long finalized;

static void count(struct memgc_mutator *mutator, void *object, void *context)
{
    (void)mutator, (void)object, (void)context;
    finalized++;
}

/* Makes old objects that have just died, each with a weak reference, a finaliser and a byte of
 * outside memory. */
static void make_mortals(void)
{
    open_checked_heap();
    weaks = memgc_new_array(self, &refs_type, MORTALS);
    memgc_root(self, &weaks);
    struct memgc_handle *list = memgc_handle_new(self, "list", NULL);
    for (long i = 0; i < MORTALS; i++) {
        memgc_handle_set(self, list, cons(i, memgc_handle_get(list)));
        memgc_finalizer_add(self, memgc_handle_get(list), count, NULL);
        memgc_external_add(self, memgc_handle_get(list), 1);
        MEMGC_SET(self, weaks[i], memgc_weak_new(self, memgc_handle_get(list)));
    }
    memgc_collect(self, MEMGC_FULL);
    memgc_handle_free(self, list);
}

static long count_cleared(void)
{
    long cleared = 0;
    for (long i = 0; i < MORTALS; i++)
        cleared += memgc_weak_refers_to(self, weaks[i], NULL);
    return cleared;
}

START_TEST(weak_references_that_are_tested_between_slices_are_all_cleared_at_once)
{
    make_mortals();
    int slices_of_clearing = 0;
    do {
        memgc_collect(self, MEMGC_SLICE);
        ck_assert_int_eq(count_cleared(),
                         test_heap->mark_step >= MARK_STEP_CLEAR_WEAKS || !marking() ? MORTALS : 0);
        if (test_heap->mark_step == MARK_STEP_CLEAR_WEAKS) {
            slices_of_clearing++;
            ck_assert_ptr_null(memgc_weak_get(self, weaks[0]));
            ck_assert_ptr_null(memgc_weak_get(self, weaks[MORTALS - 1]));
        }
    } while (marking());
    ck_assert_int_gt(slices_of_clearing, 2);
}
END_TEST

START_TEST(no_slice_deals_with_more_than_a_share_of_the_dead)
{
    make_mortals();
    while (stats_now().external_bytes > 0) {
        long finalized_before = finalized;
        uint64_t bytes_before = stats_now().external_bytes;
        memgc_collect(self, MEMGC_SLICE);
        ck_assert_int_lt(finalized - finalized_before, MORTALS / 3);
        ck_assert_uint_lt(bytes_before - stats_now().external_bytes, MORTALS / 3);
    }
    ck_assert_int_eq(finalized, MORTALS);
}
END_TEST

enum { THREADS = 64 };
static pthread_barrier_t meeting;

static void meet(void)
{
    memgc_blocking_begin(self);
    pthread_barrier_wait(&meeting);
    memgc_blocking_end(self);
}

static void hold_a_list_and_wait(void *unused)
{
    (void)unused;
    struct pair *list = make_list(10);
    memgc_root(self, &list);
    memgc_blocking_begin(self);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    memgc_blocking_end(self);
    assert_list(list, 10);
    ck_assert_uint_eq(self->watched_bytes_ == SIZE_MAX, marking());
}

START_TEST(threads_that_wait_cost_a_minor_collection_nothing_and_keep_their_roots)
{
    open_checked_heap();
    add_ballast();
    pthread_barrier_init(&meeting, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(hold_a_list_and_wait, NULL);
    meet();
    memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_eq(test_heap->mutators, self);
    ck_assert_ptr_null(test_heap->mutators->next);
    ck_assert_uint_eq(live_words_after_full_collection(), (20000 + 10 * THREADS) * PAIR_WORDS);
    memgc_collect(self, MEMGC_SLICE);
    meet();
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}
END_TEST

static atomic_bool pause_is_over;
static atomic_int polling, seen_the_end;
static unsigned awake_after_pause;

static void count_awake(const struct memgc_event *event, void *context)
{
    (void)context;
    if (event->kind != MEMGC_EVENT_PAUSE)
        return;
    for (const struct mutator *mutator = test_heap->mutators; mutator; mutator = mutator->next)
        awake_after_pause++;
    atomic_store(&pause_is_over, true);
}

/* No thread blocks or ends until all have run again, so none gives its turn away. */
static void poll_until_all_have_run(void *unused)
{
    (void)unused;
    atomic_fetch_add(&polling, 1);
    for (; !atomic_load(&pause_is_over); os_sleep_briefly())
        memgc_poll(self);
    atomic_fetch_add(&seen_the_end, 1);
    while (atomic_load(&seen_the_end) < THREADS)
        os_sleep_briefly();
}

START_TEST(a_pause_wakes_few_threads_and_yet_all_get_to_run)
{
    open_heap((struct memgc_options){.workers = 2, .listener = count_awake});
    test_heap->world.queue.turns_at_once = 1;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(poll_until_all_have_run, NULL);
    while (atomic_load(&polling) < THREADS)
        os_sleep_briefly();
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_uint_eq(awake_after_pause, 2);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_young_values_and_marking_take_a_store_into_the_library);
    tcase_add_test(tests, stores_alone_bring_marking_to_its_end);
    tcase_add_test(tests, a_copy_finds_a_young_reference_at_any_place);
    tcase_add_test(tests, many_roots_make_minor_collections_rarer);
    tcase_add_test(tests, a_sleeping_scanner_is_called_by_one_minor_collection_and_by_each_major);
    tcase_add_loop_test(tests, what_leaves_a_scanner_before_its_slice_has_come_is_kept, 0, 2);
    tcase_add_test(tests, a_scanner_that_was_added_three_times_is_removed_three_times);
    tcase_add_test(tests, handles_are_shaded_in_slices_and_may_be_freed_meanwhile);
    tcase_add_test(tests, many_handles_make_major_collections_rarer);
    tcase_add_test(tests, weak_references_that_are_tested_between_slices_are_all_cleared_at_once);
    tcase_add_test(tests, no_slice_deals_with_more_than_a_share_of_the_dead);
    tcase_add_test(tests, threads_that_wait_cost_a_minor_collection_nothing_and_keep_their_roots);
    tcase_add_test(tests, a_pause_wakes_few_threads_and_yet_all_get_to_run);
}
