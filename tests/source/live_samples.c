/* The table of live samples, against a plain array. */
#include "runtime/source/live_samples.h"
#include "tests/support/unit.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ADDRESSES = 20000, SMALLEST_TABLE_BYTES = 64 * 4096 };

static struct live_samples table;
static _Atomic int64_t own_bytes;
static _Thread_local sink_token released; /* the sum of the tokens */

static void count_own(int64_t bytes)
{
    own_bytes += bytes;
}

static void report_death(const void *block, sink_token token)
{
    (void)block;
    released += token;
}

static void start(void)
{
    live_samples_start(&table, (struct live_options){report_death, LIVE_MAX_SHARD_BITS, count_own});
}

/* Half are neighbours, and half share a few counters of the filter until those stick. */
static const void *address_of(uintptr_t thread, uintptr_t index)
{
    uintptr_t number = 1 + index * THREADS + thread;
    return (const void *)(index % 2 ? number * 16 : number << 20 | UINT64_C(1) << 40);
}

/* Fills and empties its own addresses by turns. Returns NULL if the table was always right. */
static void *churn(void *argument)
{
    uintptr_t thread = (uintptr_t)argument;
    uint64_t random = test_seed() + thread;
    sink_token *model = calloc(ADDRESSES, sizeof *model);
    bool right = true;
    for (sink_token step = 1; step <= 8 * ADDRESSES; step++) {
        size_t index = test_random(&random, ADDRESSES);
        const void *block = address_of(thread, index);
        bool adding = test_random(&random, 10) < (step / (2 * ADDRESSES) % 2 ? 1 : 9);
        right &= !model[index] || live_samples_may_hold(&table, block);
        released = 0;
        if (adding)
            live_samples_add(&table, block, step);
        else
            live_samples_free(&table, block);
        right &= released == model[index];
        model[index] = adding ? step : 0;
    }
    for (size_t index = 0; index < ADDRESSES; index++)
        right &= live_samples_take(&table, address_of(thread, index)) == model[index];
    free(model);
    return right ? NULL : &own_bytes;
}

START_TEST(threads_get_back_exactly_the_tokens_that_they_put_in)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        ck_assert_ptr_null(failed);
    }
    ck_assert(!live_samples_may_hold(&table, address_of(1, 1)));
}

START_TEST(a_live_sample_costs_at_most_64_bytes)
{
    const int64_t most = 200000;
    bool within = true;
    for (int64_t live = 1; live <= most; live++) {
        live_samples_add(&table, (const void *)(live * 48), live);
        within &= own_bytes <= SMALLEST_TABLE_BYTES + 64 * live;
    }
    ck_assert_int_ge(own_bytes, 16 * most);
    for (int64_t live = most; live > 0; live--) {
        within &= own_bytes <= SMALLEST_TABLE_BYTES + 64 * live;
        live_samples_take(&table, (const void *)(live * 48));
    }
    ck_assert(within);
}

static bool is_below(const void *block, const void *limit)
{
    return (uintptr_t)block < (uintptr_t)limit;
}

START_TEST(a_sweep_reports_the_dead_once_and_keeps_the_rest)
{
    released = 0;
    for (uintptr_t address = 1; address <= 2000; address++)
        live_samples_add(&table, (const void *)address, address);
    live_samples_sweep(&table, is_below, (const void *)1001);
    ck_assert_uint_eq(released, 1000 * 1001 / 2);
    for (uintptr_t address = 1; address <= 2000; address++)
        ck_assert_uint_eq(live_samples_take_if_held(&table, (const void *)address),
                          address > 1000 ? address : 0);
}

START_TEST(a_child_starts_with_an_empty_table)
{
    live_samples_add(&table, &own_bytes, 1);
    if (fork() == 0) {
        live_samples_after_fork(&table);
        bool empty = live_samples_take(&table, &own_bytes) == 0;
        live_samples_add(&table, &own_bytes, 2);
        _exit(!empty || live_samples_take_if_held(&table, &own_bytes) != 2);
    }
    int status;
    wait(&status);
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(live_samples_take(&table, &own_bytes), 1);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, a_sweep_reports_the_dead_once_and_keeps_the_rest);
    tcase_add_test(tests, a_child_starts_with_an_empty_table);
    tcase_add_test(tests, threads_get_back_exactly_the_tokens_that_they_put_in);
    tcase_add_test(tests, a_live_sample_costs_at_most_64_bytes);
}
