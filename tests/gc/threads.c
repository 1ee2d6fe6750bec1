/* Safepoints, blocking sections, the end of a thread, and fork. */
#include "tests/gc/support.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool ready, done;

static void hold_a_list(void *polls)
{
    struct pair *list = make_list(100), *before = list;
    memgc_root(self, &list);
    atomic_store(&ready, true);
    while (polls && !atomic_load(&done))
        memgc_poll(self);
    await(&done);
    ck_assert_ptr_ne(list, before);
    assert_list(list, 100);
}

START_TEST(a_thread_that_blocks_or_polls_lets_others_collect)
{
    open_checked_heap();
    pthread_t thread = start_thread(hold_a_list, _i ? &ready : NULL);
    await(&ready);
    churn(MIB);
    ck_assert_uint_eq(live_words_after_full_collection(), 100 * PAIR_WORDS);
    atomic_store(&done, true);
    join_thread(thread);
}
END_TEST

START_TEST(a_thread_attaches_once)
{
    open_checked_heap();
    struct memgc_mutator *second = NULL;
    ck_assert_int_eq(memgc_attach(test_heap, &second), -EEXIST);
    memgc_detach(self);
    ck_assert_int_eq(memgc_attach(test_heap, &second), 0);
}
END_TEST

static void store_and_end(void *pinned)
{
    MEMGC_SET(self, ((struct pair *)pinned)->next, make_list(10));
    pthread_exit(NULL);
}

START_TEST(what_a_thread_stored_outlives_it_though_it_never_detached)
{
    open_checked_heap();
    struct pair *pinned = memgc_new_pinned(self, &pair_type, 0);
    memgc_root(self, &pinned);
    memgc_collect(self, MEMGC_MINOR);
    join_thread(start_thread(store_and_end, pinned));
    memgc_collect(self, MEMGC_FULL);
    assert_list(pinned->next, 10);
    ck_assert_uint_eq(stats_now().allocated_words, 11 * PAIR_WORDS);
}
END_TEST

static pthread_key_t own_key;

static void detach_at_end(void *mutator)
{
    assert_list(make_list(5000), 5000);
    memgc_detach(mutator);
}

static void leave_it_to_the_key(void *unused)
{
    pthread_setspecific(own_key, self);
    pthread_exit(unused);
}

START_TEST(a_destructor_of_the_programs_own_may_use_the_heap_and_detach)
{
    open_checked_heap();
    ck_assert_int_eq(pthread_key_create(&own_key, detach_at_end), 0);
    join_thread(start_thread(leave_it_to_the_key, NULL));
    ck_assert_uint_eq(stats_now().allocated_words, 5000 * PAIR_WORDS);
}
END_TEST

static void make_lists(void *rounds)
{
    for (long i = 0; i < *(long *)rounds; i++)
        assert_list(make_list(3000), 3000);
}

START_TEST(no_word_goes_uncounted_as_threads_come_and_go)
{
    enum { WAVES = 4, THREADS = 8 };
    long rounds = 4;
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB, .workers = 3});
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            threads[i] = start_thread(make_lists, &rounds);
        for (int i = 0; i < THREADS; i++)
            join_thread(threads[i]);
    }
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    ck_assert_uint_eq(stats_now().allocated_words, WAVES * THREADS * rounds * 3000 * PAIR_WORDS);
    ck_assert_uint_eq(stats_now().freed_words, stats_now().promoted_words);
}
END_TEST

static void churn_until_done(void *other_heaps)
{
    while (!atomic_load(&done)) {
        make_list(1000);
        struct memgc_heap *heap;
        if (other_heaps && memgc_heap_create(NULL, &heap) == 0)
            memgc_heap_destroy(heap);
    }
}

START_TEST(a_forked_child_goes_on_with_the_heap_while_other_threads_allocate)
{
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB, .workers = 3});
    struct pair *list = make_list(1000);
    memgc_root(self, &list);
    pthread_t threads[] = {start_thread(churn_until_done, NULL),
                           start_thread(churn_until_done, &done)};
    for (int i = 0; i < 10; i++) {
        churn(32 * KIB);
        pid_t child = fork();
        if (child == 0) {
            churn(256 * KIB);
            memgc_verify(self);
            _exit(live_words_after_full_collection() != 1000 * PAIR_WORDS || list->value != 999);
        }
        int status;
        memgc_blocking_begin(self);
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        memgc_blocking_end(self);
        ck_assert_int_eq(status, 0);
    }
    atomic_store(&done, true);
    join_thread(threads[0]);
    join_thread(threads[1]);
    assert_list(list, 1000);
}
END_TEST

static void fork_again_and_again(void *unused)
{
    (void)unused;
    struct pair *list = make_list(100);
    memgc_root(self, &list);
    for (int i = 0; i < 10; i++) {
        churn(32 * KIB);
        pid_t child = fork();
        if (child == 0)
            _exit(list->value != 99);
        int status;
        memgc_blocking_begin(self);
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        memgc_blocking_end(self);
        ck_assert_int_eq(status, 0);
    }
    assert_list(list, 100);
}

START_TEST(several_threads_may_fork_at_once)
{
    enum { THREADS = 4 };
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB});
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(fork_again_and_again, NULL);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_thread_that_blocks_or_polls_lets_others_collect, 0, 2);
    tcase_add_test(tests, a_thread_attaches_once);
    tcase_add_test(tests, what_a_thread_stored_outlives_it_though_it_never_detached);
    tcase_add_test(tests, a_destructor_of_the_programs_own_may_use_the_heap_and_detach);
    tcase_add_test(tests, no_word_goes_uncounted_as_threads_come_and_go);
    tcase_add_test(tests, a_forked_child_goes_on_with_the_heap_while_other_threads_allocate);
    tcase_add_test(tests, several_threads_may_fork_at_once);
}
