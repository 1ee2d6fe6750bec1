/* The order of callbacks, what they may do, and stopping and discarding. */
#include "tests/profile/log.h"

#include <errno.h>
#include <sched.h>

static struct log first, second;
static enum callback chosen;

/* Allocates blocks that die young, die old, and are born old. */
static void allocate_a_mix(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        memgc_scope scope = memgc_scope_open(self);
        struct pair *list = make_list(100);
        memgc_root(self, &list);
        memgc_new_array(self, &refs_type, 300);
        assert_list(list, 100);
        memgc_scope_close(self, scope);
    }
}

START_TEST(allocations_promotions_and_deaths_balance)
{
    open_checked_heap();
    log_start(&first, 0.1);
    allocate_a_mix(200);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    assert_balanced(&first);
    for (int i = 0; i < CALLBACKS; i++)
        ck_assert_uint_gt(first.calls[i], 0);
}
END_TEST

static bool decline_chosen(struct log *log, enum callback callback,
                           const struct memgc_allocation *allocation)
{
    (void)log, (void)allocation;
    return callback != chosen;
}

START_TEST(a_callback_that_declines_ends_the_tracking)
{
    open_checked_heap();
    chosen = _i;
    first.hook = decline_chosen;
    log_start(&first, 1);
    void *block = memgc_new_array(self, &refs_type, chosen == ALLOC_MAJOR ? 1000 : 1);
    memgc_root(self, &block);
    memgc_collect(self, MEMGC_MINOR);
    block = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_eq(first.calls[chosen], 1);
    ck_assert_uint_eq(log_calls(&first), chosen == PROMOTE ? 2 : 1);
}
END_TEST

static bool accept_with_null(struct memgc_mutator *mutator,
                             const struct memgc_allocation *allocation, void **data, void *context)
{
    (void)mutator, (void)allocation, (void)data, (void)context;
    return true;
}

static void count_null(struct memgc_mutator *mutator, void *data, void *count)
{
    (void)mutator;
    *(int *)count += data == NULL;
}

START_TEST(null_is_data_like_any_other)
{
    open_checked_heap();
    int deaths = 0;
    struct memgc_tracker tracker = {.size = sizeof tracker,
                                    .rate = 1,
                                    .context = &deaths,
                                    .alloc_minor = accept_with_null,
                                    .dealloc_minor = count_null};
    ck_assert_int_eq(memgc_profile_start(self, &tracker, NULL), 0);
    make_list(5);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_int_eq(deaths, 5);
}
END_TEST

static bool collect_inside(struct log *log, enum callback callback,
                           const struct memgc_allocation *allocation)
{
    (void)allocation;
    memgc_collect(self, (log->calls[callback] + callback) % (MEMGC_FULL + 1));
    return true;
}

START_TEST(callbacks_may_collect_while_a_new_object_waits_to_be_filled)
{
    open_checked_heap();
    first.hook = collect_inside;
    log_start(&first, 0.05);
    allocate_a_mix(10);
    memgc_collect(self, MEMGC_FULL);
    assert_balanced(&first);
}
END_TEST

static uint64_t words_in_callbacks;

static bool allocate_inside(struct log *log, enum callback callback,
                            const struct memgc_allocation *allocation)
{
    (void)callback, (void)allocation;
    long pairs = (long)(log_calls(log) % 7);
    make_list(pairs);
    words_in_callbacks += pairs * PAIR_WORDS;
    return true;
}

START_TEST(callbacks_that_allocate_in_a_tiny_nursery_are_not_sampled)
{
    open_heap((struct memgc_options){.nursery_bytes = 4 * KIB});
    first.hook = allocate_inside;
    log_start(&first, 1);
    allocate_a_mix(50);
    memgc_collect(self, MEMGC_FULL);
    assert_balanced(&first);
    ck_assert_uint_eq(first.samples, 50 * (100 * PAIR_WORDS + 301));
    ck_assert_uint_eq(first.samples + words_in_callbacks, stats_now().allocated_words);
}
END_TEST

START_TEST(calls_out_of_turn_are_errors)
{
    open_checked_heap();
    struct memgc_tracker tracker = log_tracker(&second, 1);
    ck_assert_int_eq(memgc_profile_stop(self), -ESRCH);
    log_start(&first, 1);
    ck_assert_int_eq(memgc_profile_start(self, &tracker, NULL), -EBUSY);
    ck_assert_int_eq(memgc_profile_discard(self, first.profile), -EBUSY);
    ck_assert_int_eq(memgc_profile_stop(self), 0);
    ck_assert_int_eq(memgc_profile_stop(self), -ESRCH);
    ck_assert_int_eq(memgc_profile_discard(self, first.profile), 0);
    ck_assert_int_eq(memgc_profile_discard(self, first.profile), -EINVAL);
}
END_TEST

static unsigned long calls_at_stop, samples_at_stop;
static bool discards;

/* At the fifth callback of the chosen kind, hands over to a second profile. */
static bool hand_over(struct log *log, enum callback callback,
                      const struct memgc_allocation *allocation)
{
    (void)allocation;
    if (callback != chosen || log->calls[callback] != 5)
        return true;
    ck_assert_int_eq(memgc_profile_stop(self), 0);
    if (discards)
        ck_assert_int_eq(memgc_profile_discard(self, log->profile), 0);
    calls_at_stop = log_calls(log);
    log_start(&second, 0.5);
    return true;
}

START_TEST(a_callback_may_stop_discard_and_start)
{
    open_checked_heap();
    chosen = _i / 2;
    discards = _i % 2;
    first.hook = hand_over;
    log_start(&first, 0.5);
    while (!second.profile)
        allocate_a_mix(1);
    samples_at_stop = first.samples;
    allocate_a_mix(50);
    memgc_collect(self, MEMGC_FULL);

    assert_balanced(&second);
    ck_assert_uint_eq(first.samples, samples_at_stop);
    if (discards)
        ck_assert_uint_eq(log_calls(&first), calls_at_stop);
    else
        assert_balanced(&first);
}
END_TEST

static atomic_int inside;

static bool meet_inside(struct log *log, enum callback callback,
                        const struct memgc_allocation *allocation)
{
    (void)log, (void)callback, (void)allocation;
    for (inside++; inside < 2; sched_yield())
        memgc_poll(self);
    return true;
}

static void allocate_one(void *unused)
{
    (void)unused;
    cons(0, NULL);
}

START_TEST(a_new_thread_joins_and_runs_callbacks_in_parallel_and_its_blocks_outlive_it)
{
    open_checked_heap();
    first.hook = meet_inside;
    log_start(&first, 1);
    pthread_t thread = start_thread(allocate_one, NULL);
    allocate_one(NULL);
    join_thread(thread);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_uint_eq(first.calls[DEALLOC_MINOR], 2);
}
END_TEST

static pthread_t main_thread;

static bool end_thread_inside(struct log *log, enum callback callback,
                              const struct memgc_allocation *allocation)
{
    (void)log, (void)allocation;
    if (callback == chosen && !pthread_equal(pthread_self(), main_thread))
        pthread_exit(NULL);
    return true;
}

static void allocate_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        allocate_a_mix(1);
}

START_TEST(a_thread_may_end_inside_a_callback)
{
    open_checked_heap();
    main_thread = pthread_self();
    chosen = _i;
    first.hook = end_thread_inside;
    log_start(&first, 0.5);
    join_thread(start_thread(allocate_for_ever, NULL));
    ck_assert_int_eq(memgc_profile_stop(self), 0);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);

    /* Only the block whose callback never returned goes without a death. */
    unsigned long births = first.calls[ALLOC_MINOR] + first.calls[ALLOC_MAJOR];
    unsigned long deaths = first.calls[DEALLOC_MINOR] + first.calls[DEALLOC_MAJOR];
    ck_assert_uint_eq(births - deaths, chosen <= PROMOTE);
}
END_TEST

static atomic_bool unwound, collected;

static bool end_thread_while_blocked(struct log *log, enum callback callback,
                                     const struct memgc_allocation *allocation)
{
    (void)log, (void)callback, (void)allocation;
    memgc_blocking_begin(self);
    pthread_exit(NULL);
}

static void trample_the_stack(void *unused)
{
    (void)unused;
    volatile uintptr_t words[512];
    for (size_t i = 0; i < 512; i++)
        words[i] = 8;
    for (atomic_store(&unwound, words[0] != 0); !atomic_load(&collected);)
        sched_yield();
}

static void allocate_and_clean_up(void *unused)
{
    pthread_cleanup_push(trample_the_stack, unused);
    memgc_weak_new(self, NULL);
    pthread_cleanup_pop(0);
}

START_TEST(a_thread_that_ends_in_a_blocked_callback_leaves_no_root_on_its_stack)
{
    open_checked_heap();
    first.hook = end_thread_while_blocked;
    log_start(&first, 1);
    pthread_t thread = start_thread(allocate_and_clean_up, NULL);
    await(&unwound);
    memgc_collect(self, MEMGC_FULL);
    atomic_store(&collected, true);
    join_thread(thread);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

static void allocate_some(void *unused)
{
    (void)unused;
    allocate_a_mix(30);
}

static bool block_inside(struct log *log, enum callback callback,
                         const struct memgc_allocation *allocation)
{
    (void)allocation;
    if (log->calls[callback] % 16 == 0) {
        memgc_blocking_begin(self);
        sched_yield();
        memgc_blocking_end(self);
    }
    return true;
}

START_TEST(many_threads_keep_the_counts_exact_and_each_block_in_order)
{
    enum { THREADS = 8 };
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB, .workers = 4});
    first.hook = block_inside;
    log_start(&first, 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(allocate_some, NULL);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    memgc_collect(self, MEMGC_FULL);
    assert_balanced(&first);
    ck_assert_uint_eq(first.samples, stats_now().allocated_words);
}
END_TEST

static atomic_bool stopped;

static void allocate_until_stopped(void *started)
{
    while (!atomic_load(&stopped)) {
        allocate_a_mix(1);
        atomic_store((atomic_bool *)started, true);
    }
    unsigned long samples = first.samples;
    allocate_a_mix(5);
    ck_assert_uint_eq(first.samples, samples);
}

START_TEST(stop_reaches_a_thread_that_is_running)
{
    atomic_bool started = false;
    open_checked_heap();
    log_start(&first, 0.5);
    pthread_t thread = start_thread(allocate_until_stopped, &started);
    await(&started);
    ck_assert_int_eq(memgc_profile_stop(self), 0);
    atomic_store(&stopped, true);
    join_thread(thread);
    memgc_collect(self, MEMGC_FULL);
    assert_balanced(&first);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, allocations_promotions_and_deaths_balance);
    tcase_add_loop_test(tests, a_callback_that_declines_ends_the_tracking, 0, PROMOTE + 1);
    tcase_add_test(tests, null_is_data_like_any_other);
    tcase_add_test(tests, callbacks_may_collect_while_a_new_object_waits_to_be_filled);
    tcase_add_test(tests, callbacks_that_allocate_in_a_tiny_nursery_are_not_sampled);
    tcase_add_test(tests, calls_out_of_turn_are_errors);
    tcase_add_loop_test(tests, a_callback_may_stop_discard_and_start, 0, 2 * CALLBACKS);
    tcase_add_test(tests,
                   a_new_thread_joins_and_runs_callbacks_in_parallel_and_its_blocks_outlive_it);
    tcase_add_loop_test(tests, a_thread_may_end_inside_a_callback, 0, CALLBACKS);
    tcase_add_test(tests, a_thread_that_ends_in_a_blocked_callback_leaves_no_root_on_its_stack);
    tcase_add_test(tests, many_threads_keep_the_counts_exact_and_each_block_in_order);
    tcase_add_test(tests, stop_reaches_a_thread_that_is_running);
}
