#include "channel/pool.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_WORDS = 40, THREADS = 16 };

/* Sender 0 had committed `before` messages when this one was begun. */
struct note {
    struct pool_header header;
    uint64_t number;
    uint64_t before;
    uint64_t words[];
};

static struct pool pool;
static struct pool_gate gate;
static struct pool_reader reader;

static void open_pool(void)
{
    memgc_pool_open(&gate, &pool, 0, POOL_LANES);
    reader.pool = &pool;
}

static size_t note_bytes(uint64_t number)
{
    return sizeof(struct note) + number % MAX_WORDS * sizeof(uint64_t);
}

static struct note *begin_note(unsigned *lane, uint32_t sender, uint64_t number)
{
    struct note *note = memgc_pool_reserve(&gate, lane, note_bytes(number));
    if (!note)
        return NULL;
    note->header.thread = sender;
    note->number = number;
    note->before = 0;
    for (size_t i = 0; i < number % MAX_WORDS; i++)
        note->words[i] = number * 31 + sender + i;
    return note;
}

static bool send_note(unsigned lane, uint32_t sender, uint64_t number)
{
    if (!begin_note(&lane, sender, number))
        return false;
    memgc_pool_commit(&gate, lane, note_bytes(number));
    return true;
}

/* Each sender counts from 0. Check's assertions are too slow for every message. */
static struct {
    uint64_t next[2 * THREADS];
    uint64_t faults;
} received;

static void receive(void *context, unsigned lane, struct pool_header *header)
{
    (void)context, (void)lane;
    const struct note *note = (const struct note *)header;
    received.faults += note->number != received.next[header->thread]++;
    received.faults += note->before > received.next[0];
    received.faults += header->bytes != note_bytes(note->number);
    for (size_t i = 0; i < note->number % MAX_WORDS; i++)
        received.faults += note->words[i] != note->number * 31 + header->thread + i;
}

static size_t read_pool(void)
{
    size_t count = memgc_pool_read(&reader, receive, NULL);
    ck_assert_uint_eq(received.faults, 0);
    return count;
}

START_TEST(messages_from_any_lanes_arrive_in_the_order_of_their_commits)
{
    uint64_t random = test_seed(), sent = 0;
    while (sent < 100000) {
        size_t batch = test_random(&random, 5000);
        size_t accepted = 0;
        for (size_t i = 0; i < batch; i++)
            accepted += send_note(test_random(&random, 5), 0, sent++);
        ck_assert_uint_eq(accepted, batch);
        ck_assert_uint_eq(read_pool(), batch);
    }
}
END_TEST

START_TEST(a_stalled_producer_holds_up_only_its_own_message)
{
    unsigned stalled = 0;
    ck_assert(send_note(0, 0, 0));
    ck_assert_ptr_nonnull(begin_note(&stalled, 1, 0));
    ck_assert(send_note(0, 0, 1));
    ck_assert_uint_eq(read_pool(), 2);
    memgc_pool_commit(&gate, stalled, note_bytes(0));
    ck_assert_uint_eq(read_pool(), 1);
}
END_TEST

START_TEST(a_cancelled_message_is_never_read)
{
    unsigned lane = 0;
    ck_assert_ptr_nonnull(begin_note(&lane, 0, 7));
    memgc_pool_cancel(&gate, lane);
    ck_assert_uint_eq(read_pool(), 0);
    ck_assert(send_note(lane, 0, 0));
    ck_assert_uint_eq(read_pool(), 1);
}
END_TEST

START_TEST(a_full_pool_refuses_at_once_and_loses_nothing)
{
    uint64_t sent = 0, bytes = 0;
    for (; send_note(sent / 500 % POOL_LANES, 0, sent); sent++)
        bytes += note_bytes(sent);
    ck_assert_uint_gt(bytes, POOL_LANES * (POOL_LANE_BYTES - note_bytes(MAX_WORDS - 1)));
    ck_assert_uint_eq(read_pool(), sent);
    ck_assert(send_note(0, 0, sent));
}
END_TEST

START_TEST(closing_waits_for_nobody_and_says_whether_a_lane_is_held)
{
    unsigned lane = 3;
    ck_assert_ptr_nonnull(begin_note(&lane, 0, 0));
    ck_assert(!memgc_pool_close(&gate, 0));
    ck_assert(!send_note(0, 1, 0));
    memgc_pool_commit(&gate, lane, note_bytes(0));
    ck_assert(memgc_pool_close(&gate, 0));
    ck_assert(!send_note(lane, 1, 0));
    ck_assert_uint_eq(read_pool(), 1);
}
END_TEST

START_TEST(a_size_that_was_written_over_stops_the_reader)
{
    static const uint16_t sizes[] = {0, 8, 33, 64, POOL_MESSAGE_BYTES + 8};
    unsigned lane = 0;
    ck_assert(send_note(lane, 0, 0));
    struct note *note = begin_note(&lane, 0, 1);
    memgc_pool_commit(&gate, lane, note_bytes(1));
    note->header.bytes = sizes[_i];
    ck_assert_uint_eq(read_pool(), 1);
    ck_assert(reader.corrupt);
}
END_TEST

/* Sender N is a thread, and sender THREADS + N is its signal handler. */
static _Thread_local uint32_t self;
static _Atomic uint64_t sent_by[2 * THREADS];
static _Atomic uint64_t handled; /* messages that handlers have sent */
static atomic_bool stopping;

static bool send_next(unsigned lane, uint32_t sender)
{
    uint64_t before = sent_by[0], number = sent_by[sender];
    struct note *note = begin_note(&lane, sender, number);
    if (!note)
        return false;
    note->before = before;
    memgc_pool_commit(&gate, lane, note_bytes(number));
    sent_by[sender]++;
    return true;
}

static void interrupt(int signal)
{
    (void)signal;
    handled += send_next(self, THREADS + self);
}

static void mask_signal(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, NULL);
}

static void *produce(void *index)
{
    self = (uintptr_t)index;
    uint64_t random = test_seed() + self;
    mask_signal(SIG_UNBLOCK);
    while (!stopping)
        if (!send_next(test_random(&random, 4), self))
            sched_yield();
    mask_signal(SIG_BLOCK);
    return NULL;
}

START_TEST(sixteen_threads_under_a_10_khz_signal_lose_and_reorder_nothing)
{
    mask_signal(SIG_BLOCK);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = interrupt}, NULL);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct timespec period = {.tv_nsec = 100000};
    ck_assert_int_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    ck_assert_int_eq(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL), 0);

    /* SOAK multiplies the length of the run. */
    const char *soak = getenv("SOAK");
    uint64_t scale = soak ? strtoull(soak, NULL, 10) : 1;
    for (uint64_t count = 0; count < 200000 * scale || handled < 200 * scale;)
        count += read_pool();
    stopping = true;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    timer_delete(timer);

    read_pool();
    for (size_t i = 0; i < 2 * THREADS; i++)
        ck_assert_uint_eq(received.next[i], sent_by[i]);
    ck_assert(!reader.corrupt);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_pool, NULL);
    tcase_add_test(tests, messages_from_any_lanes_arrive_in_the_order_of_their_commits);
    tcase_add_test(tests, a_stalled_producer_holds_up_only_its_own_message);
    tcase_add_test(tests, a_cancelled_message_is_never_read);
    tcase_add_test(tests, a_full_pool_refuses_at_once_and_loses_nothing);
    tcase_add_test(tests, closing_waits_for_nobody_and_says_whether_a_lane_is_held);
    tcase_add_loop_test(tests, a_size_that_was_written_over_stops_the_reader, 0, 5);
    tcase_add_test(tests, sixteen_threads_under_a_10_khz_signal_lose_and_reorder_nothing);
}
