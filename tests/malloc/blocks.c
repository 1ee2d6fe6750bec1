/* The table of live samples, against a plain array. */
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "runtime/adapters/malloc/live_samples.h"
#include "runtime/producer/adapter.h"
#include "tests/support/unit.h"

enum { THREADS = 4, ADDRESSES = 20000, SMALLEST_TABLE_BYTES = 64 * 4096 };

static _Atomic int64_t own_bytes;

void memgc_producer_count_own(int64_t bytes)
{
    own_bytes += bytes;
}

/* Stands in for the table's syscall(). ThreadSanitizer must see memory go from one shard to the
 * next, or it takes the new owner's writes for a race with the old one's. */
long map_through_libc(long number, ...);

long map_through_libc(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    void *address = va_arg(arguments, void *);
    size_t bytes = va_arg(arguments, size_t);
    va_end(arguments);
    if (number == SYS_munmap)
        return munmap(address, bytes);
    return (long)mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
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
        right &= !model[index] || blocks_may_hold(block);
        right &= (adding ? blocks_add(block, step) : blocks_remove(block)) == model[index];
        model[index] = adding ? step : 0;
    }
    for (size_t index = 0; index < ADDRESSES; index++)
        right &= blocks_remove(address_of(thread, index)) == model[index];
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
    ck_assert(!blocks_may_hold(address_of(1, 1)));
}

START_TEST(a_live_sample_costs_at_most_64_bytes)
{
    const int64_t most = 200000;
    bool within = true;
    for (int64_t live = 1; live <= most; live++) {
        blocks_add((const void *)(live * 48), live);
        within &= own_bytes <= SMALLEST_TABLE_BYTES + 64 * live;
    }
    ck_assert_int_ge(own_bytes, 16 * most);
    for (int64_t live = most; live > 0; live--) {
        within &= own_bytes <= SMALLEST_TABLE_BYTES + 64 * live;
        blocks_remove((const void *)(live * 48));
    }
    ck_assert(within);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, threads_get_back_exactly_the_tokens_that_they_put_in);
    tcase_add_test(tests, a_live_sample_costs_at_most_64_bytes);
}
