/* A process that records itself: each test makes a trace through the public calls or the sink, and
 * reads it back. */
#include <memgc/record.h>

#include "runtime/producer/interpreter.h"
#include "tests/record/scratch.h"
#include "tests/support/unit.h"
#include "trace/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <memgc/trace.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* A trace as one line for each event that a test made, and in totals. */
static struct {
    char text[4096];
    char shape[PRODUCER_MAX_DEPTH + 1]; /* of a stack, outermost first: described or native */
    uint64_t allocations, deaths, samples;
    size_t deepest;
    bool cut;
    struct memgc_trace_usage usage;
} seen;

#define SAY(...) \
    snprintf(seen.text + strlen(seen.text), sizeof seen.text - strlen(seen.text), __VA_ARGS__)

static void see_allocation(const struct memgc_trace_allocation *block)
{
    seen.allocations++;
    seen.samples += block->samples;
    seen.cut |= block->stack.cut;
    seen.deepest = block->stack.depth > seen.deepest ? block->stack.depth : seen.deepest;
    if (!block->type)
        return;
    SAY("%s/%d", block->type, (int)block->words);
    for (size_t i = 0; i < block->label_count; i++)
        SAY(" %s=%s", block->labels[i].key, block->labels[i].value);
    for (size_t i = 0; i < block->stack.depth; i++) {
        const struct memgc_trace_location *location = block->stack.locations[i];
        seen.shape[i] = location->frame_count && location->frames[0].line ? 'd' : 'n';
        for (size_t j = 0; j < location->frame_count && location->frames[j].line; j++)
            SAY(" %s:%u", location->frames[j].function, location->frames[j].line);
        if (location_id_interpreter(location->id))
            SAY("@%u", location_id_interpreter(location->id));
    }
    SAY("\n");
}

static void see(const struct memgc_trace_event *event)
{
    switch (event->kind) {
    case MEMGC_TRACE_ALLOCATION:
        see_allocation(&event->allocation);
        break;
    case MEMGC_TRACE_DEATH:
        if (seen.deaths++ < 10)
            SAY("death %d\n", (int)event->block);
        break;
    case MEMGC_TRACE_PROMOTION:
        SAY("promotion %d\n", (int)event->block);
        break;
    case MEMGC_TRACE_PAUSE:
        SAY("pause %d %s\n", (int)event->pause.duration_ns, event->pause.cause);
        break;
    case MEMGC_TRACE_PATH:
        SAY("path %d %s\n", (int)event->path.block, event->path.text ? event->path.text : "none");
        break;
    case MEMGC_TRACE_FACT:
        if (strcmp(event->fact.key, FACT_INTERPRETER) == 0)
            SAY("interpreter %d %s\n", (int)event->fact.number, event->fact.text);
        break;
    case MEMGC_TRACE_USAGE:
        seen.usage = event->usage;
        break;
    default:
        break;
    }
}

static ptrdiff_t read_input(void *descriptor, void *buffer, size_t bytes)
{
    return read(*(int *)descriptor, buffer, bytes);
}

static void read_trace(const char *path)
{
    memset(&seen, 0, sizeof seen);
    int descriptor = open(path, O_RDONLY), result;
    ck_assert_int_ge(descriptor, 0);
    struct memgc_trace_reader *reader;
    const struct memgc_trace_event *event;
    ck_assert_int_eq(memgc_trace_reader_create(read_input, &descriptor, &reader), 0);
    while ((result = memgc_trace_read(reader, &event)) > 0)
        see(event);
    ck_assert_msg(result == 0, "%s", memgc_trace_reader_problem(reader));
    memgc_trace_reader_destroy(reader);
    close(descriptor);
}

static int start_at(double rate)
{
    struct memgc_record_options options = {.size = sizeof options, .rate = rate};
    return memgc_record_start("trace", &options);
}

static void start(void)
{
    ck_assert_int_eq(start_at(1), 0);
}

static void stop_and_read(void)
{
    ck_assert_int_eq(memgc_record_stop(), 0);
    read_trace("trace");
}

static char arena[1 << 16];

START_TEST(misuse_is_refused_and_calls_without_a_trace_do_nothing)
{
    memgc_record_alloc(arena, 8, "early");
    memgc_record_free(arena);
    ck_assert_int_eq(memgc_record_stop(), -ENOTCONN);
    ck_assert_int_eq(memgc_record_snapshot(), -ENOTCONN);
    ck_assert_int_eq(start_at(1.5), -EINVAL);
    ck_assert_int_eq(start_at(-1), -EINVAL);
    ck_assert_int_eq(start_at(NAN), -EINVAL);
    ck_assert_int_eq(memgc_record_start("trace", &(struct memgc_record_options){0}), -EINVAL);
    ck_assert_int_eq(memgc_record_start("no/such", NULL), -ENOENT);
    ck_assert_int_eq(memgc_record_start("/dev/full", NULL), -ENOSPC);
    start();
    ck_assert_int_eq(start_at(1), -EALREADY);
    stop_and_read();
    ck_assert_str_eq(seen.text, "");
}
END_TEST

START_TEST(options_may_be_of_an_older_or_a_newer_release)
{
    struct {
        struct memgc_record_options known;
        uint64_t later;
    } given = {{.size = sizeof(size_t), .rate = -1}, 0};
    ck_assert_int_eq(memgc_record_start("trace", &given.known), 0);
    ck_assert(memgc_record_sink()->rate() == 1e-4);
    stop_and_read();

    given.known = (struct memgc_record_options){.size = sizeof given, .rate = 0.5};
    ck_assert_int_eq(memgc_record_start("trace", &given.known), 0);
    ck_assert(memgc_record_sink()->rate() == 0.5);
    stop_and_read();
    given.later = 1;
    ck_assert_int_eq(memgc_record_start("trace", &given.known), -EINVAL);
}
END_TEST

START_TEST(sizes_are_rounded_up_to_words_and_a_range_ends_its_blocks)
{
    start();
    memgc_record_alloc(arena, 0, "empty");
    memgc_record_alloc(arena + 8, 9, "small");
    memgc_record_alloc(arena + 24, 800, "large");
    memgc_record_free_range(arena + 8, 16);
    memgc_record_free(arena + 8);
    memgc_record_alloc(arena, 8, "again");
    stop_and_read();
    ck_assert_str_eq(seen.text, "empty/1\nsmall/2\nlarge/100\ndeath 1\nagain/1\ndeath 0\n");
    ck_assert_uint_eq(seen.samples, 104);
}
END_TEST

START_TEST(a_range_ends_every_one_of_many_blocks)
{
    start();
    for (size_t i = 0; i < sizeof arena; i += 8)
        memgc_record_alloc(arena + i, 8, NULL);
    memgc_record_free_range(arena + 8, sizeof arena - 16);
    stop_and_read();
    ck_assert_uint_eq(seen.deaths, sizeof arena / 8 - 2);
}
END_TEST

START_TEST(a_pause_hides_allocations_but_not_deaths)
{
    start();
    memgc_record_alloc(arena, 8, "before");
    memgc_record_pause();
    ck_assert(memgc_record_sink()->rate() == 0);
    memgc_record_alloc(arena + 8, 8, "hidden");
    memgc_record_free(arena);
    memgc_record_resume();
    memgc_record_free(arena + 8);
    memgc_record_alloc(arena + 16, 8, "after");
    stop_and_read();
    ck_assert_str_eq(seen.text, "before/1\ndeath 0\nafter/1\n");
}
END_TEST

START_TEST(a_pause_ends_with_its_trace)
{
    start();
    memgc_record_pause();
    stop_and_read();
    start();
    memgc_record_alloc(arena, 8, "seen");
    stop_and_read();
    ck_assert_str_eq(seen.text, "seen/1\n");
}
END_TEST

START_TEST(a_block_of_an_earlier_trace_does_not_die_in_a_later_one)
{
    start();
    memgc_record_alloc(arena, 8, "first");
    stop_and_read();
    start();
    memgc_record_alloc(arena + 8, 8, "second");
    memgc_record_free(arena);
    stop_and_read();
    ck_assert_str_eq(seen.text, "second/1\n");
}
END_TEST

START_TEST(labels_are_set_replaced_and_removed_within_their_limits)
{
    char huge[256] = "";
    memset(huge, 'x', sizeof huge - 1);
    ck_assert_int_eq(memgc_record_label("tenant", "acme"), 0);
    start();
    ck_assert_int_eq(memgc_record_label("route", "/a"), 0);
    memgc_record_alloc(arena, 8, "one");
    ck_assert_int_eq(memgc_record_label("route", "/longer"), 0);
    ck_assert_int_eq(memgc_record_label("route", huge), -E2BIG);
    ck_assert_int_eq(memgc_record_label("", "x"), -EINVAL);
    memgc_record_alloc(arena + 8, 8, "two");
    ck_assert_int_eq(memgc_record_label("route", NULL), 0);
    ck_assert_int_eq(memgc_record_label("absent", NULL), 0);
    memgc_record_alloc(arena + 16, 8, "three");
    for (int i = 1; i <= 16; i++)
        ck_assert_int_eq(memgc_record_label((char[]){'a' + i, 0}, ""), i < 16 ? 0 : -E2BIG);
    stop_and_read();
    ck_assert_str_eq(seen.text, "one/1 route=/a tenant=acme\ntwo/1 route=/longer tenant=acme\n"
                                "three/1 tenant=acme\n");
}
END_TEST

static int alerts;

static void count_alert(void)
{
    alerts++;
}

static struct sink_block young_block(const char *type)
{
    return (struct sink_block){
        .size = sizeof(struct sink_block), .words = 2, .samples = 1, .type = type};
}

START_TEST(a_collectors_events_reach_the_trace_in_order)
{
    const struct sink *sink = memgc_record_sink();
    sink->watch_rate(count_alert);
    start();
    struct sink_block block = young_block("pair");
    sink_token kept = sink->allocate(&block), lost = sink->allocate(&block);
    sink->promote(kept);
    sink->promote(kept);
    sink->pause(&(struct sink_pause){.duration_ns = 1500, .cause = "full"});
    sink->usage(&(struct sink_usage){.owner = &block, .held_bytes = 900, .free_bytes = 90});
    sink->usage(&(struct sink_usage){.owner = &block, .held_bytes = 100, .free_bytes = 10});
    sink->usage(&(struct sink_usage){.owner = NULL, .held_bytes = 20});

    uint64_t requests = sink->path_requests();
    ck_assert_int_eq(memgc_record_snapshot(), 0);
    ck_assert_uint_eq(sink->path_requests(), requests + 1);
    sink->paths_begin(&block);
    sink->path(kept, "root");
    sink->path(lost, NULL);
    sink->paths_end(&block);
    sink->release(lost);
    stop_and_read();

    ck_assert_str_eq(seen.text, "pair/2\npair/2\npromotion 0\npause 1500 full\npath 0 root\n"
                                "path 1 none\ndeath 1\n");
    ck_assert_int_eq(alerts, 3);
    ck_assert_uint_eq(seen.usage.held_bytes, 120);
    ck_assert_uint_eq(seen.usage.free_bytes, 10);
    ck_assert_uint_gt(seen.usage.anonymous_bytes, 0);
}
END_TEST

static int descriptions;

static void describe(uintptr_t key, struct producer_location *location)
{
    descriptions++;
    if (key == 2)
        location->frames[location->count++] = (struct producer_frame){"inlined", NULL, 9, 0, 0};
    location->frames[location->count++] = (struct producer_frame){"f", "a.ml", key, 0, 0};
}

START_TEST(an_adapter_names_each_of_its_locations_once_in_each_trace)
{
    struct sink_block block = young_block("cons");
    struct producer_stack stack = {.keys = (uintptr_t[]){2, 1}, .depth = 2, .describe = describe};
    for (int round = 1; round <= 2; round++) {
        start();
        memgc_producer_allocate_at(&block, &stack);
        memgc_producer_allocate_at(&block, &stack);
        stop_and_read();
        ck_assert_str_eq(seen.text, "cons/2 f:1 f:2 inlined:9\ncons/2 f:1 f:2 inlined:9\n");
        ck_assert_int_eq(descriptions, 2 * round);
    }
}
END_TEST

START_TEST(the_sink_ignores_the_members_of_a_newer_release)
{
    struct {
        struct sink_block known;
        uint64_t later;
    } block = {young_block("pair"), 1};
    block.known.size = sizeof block;
    start();
    memgc_record_sink()->allocate(&block.known);
    stop_and_read();
    ck_assert_str_eq(seen.text, "pair/2\n");
}
END_TEST

/* Two interpreters that both call their one frame by the key 1. */
static uintptr_t anchors[2];

#define INTERPRETER(language, index)                                        \
    static void walk_##language(struct stack_merge *merge, bool in_handler) \
    {                                                                       \
        (void)in_handler;                                                   \
        memgc_merge_key(merge, 1);                                          \
        memgc_merge_anchor(merge, anchors[index]);                          \
    }                                                                       \
    static bool describe_##language(uintptr_t key, bool in_handler,         \
                                    struct interpreted_frame *frame)        \
    {                                                                       \
        (void)in_handler;                                                   \
        *frame = (struct interpreted_frame){"in_" #language, "file", 7};    \
        return key == 1;                                                    \
    }                                                                       \
    static struct producer_interpreter language = {                         \
        .name = #language, .walk = walk_##language, .describe = describe_##language}

INTERPRETER(inner, 0);
INTERPRETER(outer, 1);

__attribute__((noinline)) static void interpret(int level)
{
    volatile unsigned char local = 0;
    anchors[level] = (uintptr_t)&local;
    if (level > 0)
        interpret(level - 1);
    else
        memgc_record_alloc(arena, 8, "mixed");
    anchors[level] = local;
}

START_TEST(each_of_two_interpreters_has_its_own_frames_in_one_stack)
{
    memgc_producer_set_interpreter(&inner, true);
    memgc_producer_set_interpreter(&outer, true);
    start();
    interpret(1);
    memgc_producer_set_interpreter(&inner, false);
    interpret(1);
    memgc_producer_set_interpreter(&outer, false);
    stop_and_read();
    ck_assert_str_eq(seen.text, "interpreter 1 inner\ninterpreter 2 outer\n"
                                "mixed/1 in_outer:7@2 in_inner:7@1\n"
                                "mixed/1 in_outer:7@2\ndeath 0\n");
}
END_TEST

static int forks;

static void count_fork(void)
{
    forks++;
}

START_TEST(every_one_of_many_callbacks_is_called)
{
    enum { CALLBACKS = 100 };
    alerts = 0;
    for (int i = 0; i < CALLBACKS; i++) {
        memgc_record_sink()->watch_rate(count_alert);
        memgc_producer_watch_forks(count_fork);
    }
    if (fork() == 0)
        _exit(forks == CALLBACKS && alerts == CALLBACKS ? 0 : 1);
    int status;
    wait(&status);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(a_long_stack_of_new_keys_is_described_in_full_and_cut)
{
    static uintptr_t keys[PRODUCER_MAX_DEPTH + 1];
    for (size_t i = 0; i <= PRODUCER_MAX_DEPTH; i++)
        keys[i] = 3 + i;
    struct producer_stack stack = {
        .keys = keys, .depth = PRODUCER_MAX_DEPTH + 1, .describe = describe};
    struct sink_block block = young_block("deep");
    start();
    memgc_producer_allocate_at(&block, &stack);
    stop_and_read();
    ck_assert(seen.cut);
    ck_assert_uint_eq(seen.deepest, PRODUCER_MAX_DEPTH);
    ck_assert_uint_eq(strspn(seen.shape, "d"), PRODUCER_MAX_DEPTH);
}
END_TEST

__attribute__((noinline)) static void allocate_below(int depth)
{
    if (depth > 0)
        allocate_below(depth - 1);
    else
        memgc_record_alloc(arena, 8, NULL);
    __asm__ volatile(""); /* no tail call */
}

START_TEST(a_deep_stack_is_cut_and_says_so)
{
    start();
    allocate_below(_i ? 3000 : 500);
    stop_and_read();
    ck_assert_int_eq(seen.cut, _i);
    ck_assert_uint_ge(seen.deepest, _i ? PRODUCER_MAX_DEPTH : 500);
}
END_TEST

enum { THREADS = 8, ROUNDS = 5000 };
static char *_Atomic mailbox;
static atomic_bool stopping;

/* Most blocks die in another thread than their own. */
static void *exchange_blocks(void *first)
{
    for (size_t i = 0; i < ROUNDS; i++) {
        memgc_record_alloc((char *)first + i, 8, NULL);
        memgc_record_free(atomic_exchange(&mailbox, (char *)first + i));
    }
    return NULL;
}

static void *churn(void *block)
{
    while (!stopping) {
        memgc_record_alloc(block, 8, NULL);
        memgc_record_free(block);
    }
    return NULL;
}

START_TEST(no_death_overtakes_its_allocation_in_another_thread)
{
    pthread_t threads[THREADS];
    start();
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange_blocks, arena + i * ROUNDS);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    stop_and_read();
    ck_assert_uint_eq(seen.allocations, THREADS * ROUNDS);
    ck_assert_uint_eq(seen.deaths, THREADS * ROUNDS - 1);
}
END_TEST

START_TEST(traces_start_and_stop_while_threads_allocate)
{
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, churn, arena + i);
    for (int busy_traces = 0; busy_traces<10; busy_traces += seen.allocations> 0) {
        start();
        sched_yield();
        stop_and_read();
        ck_assert_uint_le(seen.allocations - seen.deaths, 2);
    }
    stopping = true;
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
END_TEST

START_TEST(a_child_gets_a_trace_of_its_own_and_no_event_comes_twice)
{
    start();
    memgc_record_alloc(arena, 8, "parent");
    pid_t child = fork();
    if (child == 0) {
        memgc_record_alloc(arena + 8, 8, "child");
        memgc_record_free(arena);
        _exit(-memgc_record_stop());
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    stop_and_read();
    ck_assert_str_eq(seen.text, "parent/1\n");
    char path[32];
    snprintf(path, sizeof path, "trace.%d", child);
    read_trace(path);
    ck_assert_str_eq(seen.text, "child/1\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_scratch, leave_scratch);
    tcase_add_test(tests, misuse_is_refused_and_calls_without_a_trace_do_nothing);
    tcase_add_test(tests, sizes_are_rounded_up_to_words_and_a_range_ends_its_blocks);
    tcase_add_test(tests, a_range_ends_every_one_of_many_blocks);
    tcase_add_test(tests, a_pause_hides_allocations_but_not_deaths);
    tcase_add_test(tests, a_pause_ends_with_its_trace);
    tcase_add_test(tests, a_block_of_an_earlier_trace_does_not_die_in_a_later_one);
    tcase_add_test(tests, labels_are_set_replaced_and_removed_within_their_limits);
    tcase_add_test(tests, a_collectors_events_reach_the_trace_in_order);
    tcase_add_test(tests, options_may_be_of_an_older_or_a_newer_release);
    tcase_add_test(tests, the_sink_ignores_the_members_of_a_newer_release);
    tcase_add_test(tests, each_of_two_interpreters_has_its_own_frames_in_one_stack);
    tcase_add_test(tests, every_one_of_many_callbacks_is_called);
    tcase_add_test(tests, a_long_stack_of_new_keys_is_described_in_full_and_cut);
    tcase_add_test(tests, an_adapter_names_each_of_its_locations_once_in_each_trace);
    tcase_add_loop_test(tests, a_deep_stack_is_cut_and_says_so, 0, 2);
    tcase_add_test(tests, no_death_overtakes_its_allocation_in_another_thread);
    tcase_add_test(tests, traces_start_and_stop_while_threads_allocate);
    tcase_add_test(tests, a_child_gets_a_trace_of_its_own_and_no_event_comes_twice);
}
