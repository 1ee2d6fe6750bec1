#include "tests/gc/support.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct memgc_field pair_fields[] = {
    MEMGC_FIELD(struct pair, next),
    MEMGC_FIELD(struct pair, item),
};
const struct memgc_type pair_type = MEMGC_STRUCT("pair", struct pair, pair_fields);
const struct memgc_type refs_type = MEMGC_ARRAY("refs", MEMGC_REFS);
const struct memgc_type bytes_type = MEMGC_ARRAY("bytes", MEMGC_BYTES);

struct memgc_heap *test_heap;
_Thread_local struct memgc_mutator *self;

void open_heap(struct memgc_options options)
{
    options.size = sizeof options;
    ck_assert_msg(memgc_heap_create(&options, &test_heap) == 0, "%s", memgc_error());
    ck_assert_int_eq(memgc_attach(test_heap, &self), 0);
}

void open_checked_heap(void)
{
    open_heap(
        (struct memgc_options){.nursery_bytes = 64 * KIB, .workers = 4, .flags = MEMGC_VERIFY});
}

struct memgc_stats stats_now(void)
{
    struct memgc_stats stats = {.size = sizeof stats};
    memgc_get_stats(self, &stats);
    return stats;
}

uint64_t live_words_after_full_collection(void)
{
    memgc_collect(self, MEMGC_FULL);
    return stats_now().live_words;
}

struct pair *cons(long value, struct pair *next)
{
    memgc_scope scope = memgc_scope_open(self);
    memgc_root(self, &next);
    struct pair *pair = memgc_new(self, &pair_type);
    if (pair)
        *pair = (struct pair){.next = next, .value = value};
    memgc_scope_close(self, scope);
    return pair;
}

struct pair *make_list(long count)
{
    struct pair *list = NULL;
    for (long i = 0; i < count; i++)
        if (!(list = cons(i, list)))
            ck_abort_msg("no memory for pair %ld", i);
    return list;
}

void assert_list(const struct pair *list, long count)
{
    for (; list && list->value == count - 1; list = list->next)
        count--;
    ck_assert_msg(!list && count == 0, "the list is wrong %ld pairs from its end", count);
}

void churn(size_t bytes)
{
    for (size_t i = 0; i < bytes / (PAIR_WORDS * sizeof(void *)); i++)
        cons(-1, NULL);
}

struct start {
    void (*run)(void *argument);
    void *argument;
};

static void *run_attached(void *boxed)
{
    struct start start = *(struct start *)boxed;
    free(boxed);
    ck_assert_int_eq(memgc_attach(test_heap, &self), 0);
    start.run(start.argument);
    memgc_detach(self);
    return NULL;
}

pthread_t start_thread(void (*run)(void *argument), void *argument)
{
    struct start *start = malloc(sizeof *start);
    *start = (struct start){run, argument};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_attached, start) != 0)
        abort();
    return thread;
}

void join_thread(pthread_t thread)
{
    memgc_blocking_begin(self);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    memgc_blocking_end(self);
}

void await(atomic_bool *flag)
{
    memgc_blocking_begin(self);
    while (!atomic_load(flag))
        sched_yield();
    memgc_blocking_end(self);
}

void assert_aborts(void (*misuse)(void), const char *expected)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        misuse();
        _exit(0);
    }
    close(ends[1]);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    char message[1024] = "";
    ck_assert_int_ge(read(ends[0], message, sizeof message - 1), 0);
    close(ends[0]);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(message, expected),
                  "status %#x and \"%s\", not an abort with \"%s\"", status, message, expected);
}
