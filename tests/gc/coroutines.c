/* Root stacks, and the compare-and-exchange that schedulers are built on. */
#include "runtime/gc/mutator.h"
#include "tests/gc/fiber.h"
#include "tests/gc/model.h"

#include <stdlib.h>

enum { FIBERS = 5, THREADS = 3, PUSHES = 3000 };

static const uint64_t modes[] = {MEMGC_VERIFY, MEMGC_VERIFY | MEMGC_STRESS,
                                 MEMGC_VERIFY | MEMGC_CONSERVATIVE | MEMGC_COMPACT,
                                 MEMGC_VERIFY | MEMGC_CONSERVATIVE | MEMGC_COMPACT | MEMGC_STRESS};

static char c_stack[4 * KIB];

static void grow_a_list(void *length)
{
    struct pair *list = NULL;
    memgc_root(self, &list);
    for (long i = 0; i < (long)length; i++) {
        memgc_scope scope = memgc_scope_open(self);
        struct pair *longer = cons(i, list);
        memgc_root(self, &longer);
        list = NULL;
        fiber_yield();
        list = longer;
        memgc_scope_close(self, scope);
    }
    assert_list(list, (long)length);
}

START_TEST(interleaved_scopes_keep_their_roots)
{
    open_checked_heap();
    struct pair *own = make_list(10);
    memgc_root(self, &own);
    struct fiber *fibers[FIBERS];
    for (size_t i = 0; i < FIBERS; i++)
        fibers[i] = fiber_new(grow_a_list, (void *)50);
    for (int round = 0; round <= 50; round++) {
        for (size_t i = 0; i < FIBERS; i++)
            ck_assert(fiber_resume(fibers[i]) == (round < 50));
        memgc_collect(self, round % 3);
    }
    assert_list(own, 10);
    for (size_t i = 0; i < FIBERS; i++)
        fiber_free(fibers[i]);
    memgc_heap_destroy(test_heap);
}
END_TEST

START_TEST(a_suspended_stack_keeps_its_objects_until_it_is_freed)
{
    open_checked_heap();
    struct fiber *fiber = fiber_new(grow_a_list, (void *)9);
    for (int i = 0; i < 7; i++)
        fiber_resume(fiber);
    ck_assert_uint_eq(live_words_after_full_collection(), 7 * (size_t)PAIR_WORDS);
    fiber_free(fiber);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

START_TEST(a_minor_collection_reads_only_the_stacks_that_have_run)
{
    open_checked_heap();
    struct fiber *fibers[FIBERS];
    for (size_t i = 0; i < FIBERS; i++)
        fiber_resume(fibers[i] = fiber_new(grow_a_list, (void *)9));
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_ptr_null(test_heap->roots.scanners);
    fiber_resume(fibers[2]);
    ck_assert_ptr_nonnull(test_heap->roots.scanners);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_ptr_null(test_heap->roots.scanners);
    memgc_heap_destroy(test_heap); /* which takes the root stacks with it */
    for (size_t i = 0; i < FIBERS; i++)
        free(fibers[i]);
}
END_TEST

static struct pair *shared;
static struct memgc_stack *travelling;

static void continue_elsewhere(void *unused)
{
    (void)unused;
    memgc_stack_switch(self, travelling);
    shared = cons(3, shared);
    memgc_collect(self, MEMGC_FULL);
    memgc_stack_switch(self, NULL);
}

START_TEST(a_stack_goes_on_in_another_thread)
{
    open_checked_heap();
    travelling = memgc_stack_new(self, "travelling", c_stack, sizeof c_stack);
    memgc_stack_switch(self, travelling);
    memgc_root(self, &shared);
    shared = make_list(3);
    memgc_stack_switch(self, NULL);
    join_thread(start_thread(continue_elsewhere, NULL));
    ck_assert_uint_eq(live_words_after_full_collection(), 4 * (size_t)PAIR_WORDS);
    assert_list(shared, 4);
}
END_TEST

static void end_in_a_coroutine(void *unused)
{
    (void)unused;
    memgc_stack_switch(self, travelling);
    memgc_root(self, &shared);
    shared = make_list(3);
    pthread_exit(NULL);
}

START_TEST(a_thread_that_ends_in_a_coroutine_leaves_its_stack_empty)
{
    open_checked_heap();
    travelling = memgc_stack_new(self, "travelling", c_stack, sizeof c_stack);
    join_thread(start_thread(end_in_a_coroutine, NULL));
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    memgc_stack_free(self, travelling);
}
END_TEST

static struct model models[THREADS][FIBERS];
static unsigned turns_each;

static void run_model(void *argument)
{
    struct model *model = argument;
    ck_assert(model_open(model, test_seed() * 100 + (size_t)(model - models[0])));
    for (unsigned turn = 0; turn < turns_each; turn++) {
        model_run(model, 40);
        fiber_yield();
    }
    model_check(model);
    model_close(model);
}

/* A fiber often sleeps through whole collections, and is often woken in the middle of one. */
static void schedule_models(void *argument)
{
    struct model *own = argument;
    struct fiber *fibers[FIBERS];
    uint64_t random = test_seed();
    for (size_t i = 0; i < FIBERS; i++)
        fibers[i] = fiber_new(run_model, &own[i]);
    for (size_t left = FIBERS; left > 0;) {
        size_t next = test_random(&random, left);
        if (!fiber_resume(fibers[next])) {
            fiber_free(fibers[next]);
            fibers[next] = fibers[--left];
        }
    }
}

START_TEST(random_graphs_in_coroutines_match_their_shadows)
{
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB, .workers = 4, .flags = modes[_i]});
    model_open_mailboxes();
    turns_each = modes[_i] & MEMGC_STRESS ? 5 : 50;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(schedule_models, models[i]);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    ck_assert_uint_gt(stats_now().major_slices, stats_now().major_collections);
    model_close_mailboxes();
    if (!(modes[_i] & MEMGC_CONSERVATIVE)) /* or a stale word may keep a part of the graph */
        ck_assert_uint_eq(live_words_after_full_collection(), 0);
    for (size_t i = 0; i < THREADS; i++)
        for (size_t j = 0; j < FIBERS; j++)
            model_free(&models[i][j]);
    memgc_heap_destroy(test_heap);
}
END_TEST

/* Pushes two and pops one, on a lock-free stack. */
static void push_and_pop(void *unused)
{
    (void)unused;
    for (long i = 0; i < PUSHES; i++) {
        struct pair *pair = cons(1, NULL), *top = NULL;
        do
            MEMGC_SET(self, pair->next, top);
        while (!memgc_compare_exchange(self, &shared->next, &top, pair));
        if (i % 2 == 0)
            continue;
        top = __atomic_load_n(&shared->next, __ATOMIC_ACQUIRE);
        while (!memgc_compare_exchange(self, &shared->next, &top, top->next))
            continue;
    }
}

START_TEST(a_lock_free_stack_loses_nothing)
{
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB, .flags = MEMGC_VERIFY});
    memgc_root(self, &shared);
    shared = cons(0, NULL);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(push_and_pop, NULL);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    ck_assert_uint_eq(live_words_after_full_collection(),
                      (1 + THREADS * PUSHES / 2) * (size_t)PAIR_WORDS);
}
END_TEST

static void enter_a_stack(void)
{
    open_checked_heap();
    travelling = memgc_stack_new(self, "lost", c_stack, sizeof c_stack);
    memgc_stack_switch(self, travelling);
}

static void close_a_foreign_scope(void)
{
    enter_a_stack();
    memgc_scope scope = memgc_scope_open(self);
    memgc_stack_switch(self, NULL);
    memgc_scope_close(self, scope);
    memgc_collect(self, MEMGC_MINOR);
}

static void free_the_running_stack(void)
{
    enter_a_stack();
    memgc_stack_free(self, travelling);
}

static void run_a_stack_twice(void)
{
    enter_a_stack();
    join_thread(start_thread(continue_elsewhere, NULL));
}

static void assign_while_suspended(void)
{
    enter_a_stack();
    memgc_root(self, &shared);
    memgc_stack_switch(self, NULL);
    memgc_collect(self, MEMGC_MINOR);
    shared = cons(0, NULL);
    memgc_collect(self, MEMGC_MINOR);
}

START_TEST(misuse_of_a_stack_is_named)
{
    assert_aborts(close_a_foreign_scope, "memgc_stack_switch() missing");
    assert_aborts(free_the_running_stack, "\"lost\" is freed while it runs");
    assert_aborts(run_a_stack_twice, "running on another thread");
    assert_aborts(assign_while_suspended, "root \"lost\" refers to");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, interleaved_scopes_keep_their_roots);
    tcase_add_test(tests, a_suspended_stack_keeps_its_objects_until_it_is_freed);
    tcase_add_test(tests, a_minor_collection_reads_only_the_stacks_that_have_run);
    tcase_add_test(tests, a_stack_goes_on_in_another_thread);
    tcase_add_test(tests, a_thread_that_ends_in_a_coroutine_leaves_its_stack_empty);
    tcase_add_loop_test(tests, random_graphs_in_coroutines_match_their_shadows, 0, 4);
    tcase_add_test(tests, a_lock_free_stack_loses_nothing);
    tcase_add_test(tests, misuse_of_a_stack_is_named);
}
