/* Types and short cuts for the tests of the collector and the sampler. */
#ifndef TESTS_GC_SUPPORT_H
#define TESTS_GC_SUPPORT_H

#include "tests/support/unit.h"

#include <memgc.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct pair {
    struct pair *next;
    void *item;
    long value;
};

enum { PAIR_WORDS = 4, KIB = 1024, MIB = 1024 * 1024 };

extern const struct memgc_type pair_type, refs_type, bytes_type;

/* Check runs each test in a process of its own, which has these. */
extern struct memgc_heap *test_heap;
extern _Thread_local struct memgc_mutator *self;

/* Creates the heap and attaches to it. `size` is filled in. */
void open_heap(struct memgc_options options);
void open_checked_heap(void);

struct memgc_stats stats_now(void);
uint64_t live_words_after_full_collection(void);

/* `next` need not be rooted. Returns NULL if memory is short. */
struct pair *cons(long value, struct pair *next);
/* The list count - 1, ..., 1, 0. */
struct pair *make_list(long count);
void assert_list(const struct pair *list, long count);

void churn(size_t bytes);

/* The thread is attached while `run` runs. */
pthread_t start_thread(void (*run)(void *argument), void *argument);
/* These wait in a blocking section. */
void join_thread(pthread_t thread);
void await(atomic_bool *flag);

/* Runs `misuse` in a child, which must abort with a message that contains `expected`. */
void assert_aborts(void (*misuse)(void), const char *expected);

#endif
