/* Small programs whose truth is known, for the benchmark of verdicts.
 *
 *   subject NAME        runs one
 *   subject             lists them: the name, "leaks" or "innocent", the true peak, and the bytes
 *                       that leak in a second; 0 for a figure that is not known
 *
 * Every planted leak is allocated in the function `planted`. The blocks are never touched, and a
 * run is TICKS steps of the clock, so it costs little. Beside its own work each program churns,
 * which fills a flight recorder several times.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static

enum { TICKS = 200, TICK_US = 4000 };
/* The heap of most programs is 8 MB, which is 100 samples at the default rate. */
enum { BLOCK = 4000, SLOTS = 2000, HEAP = BLOCK * SLOTS };
/* A small leak is 30 samples. */
enum { SMALL_LEAK = 2400000, SMALL_RATE = SMALL_LEAK / TICKS * (1000000 / TICK_US) };

static void *volatile last;
static void *volatile slots[SLOTS];

SITE void *planted(void *old, size_t bytes)
{
    return last = realloc(old, bytes);
}

SITE void *innocent(void *old, size_t bytes)
{
    return last = realloc(old, bytes);
}

SITE void churn(void)
{
    for (int i = 0; i < 100; i++)
        free(last = malloc(40000));
}

static void leak(int bytes)
{
    for (; bytes > 0; bytes -= BLOCK)
        planted(NULL, BLOCK);
}

static void empty(int slot)
{
    free(slots[slot]);
    slots[slot] = NULL;
}

static void replace(int slot, void *(*site)(void *, size_t))
{
    empty(slot);
    slots[slot] = site(NULL, BLOCK);
}

/* Each block lives for `life` ticks. */
static void turn_over(int tick, int life, void *(*site)(void *, size_t))
{
    for (int slot = tick % life; slot < SLOTS; slot += life)
        replace(slot, site);
}

static void fill_and_empty(int tick, int period)
{
    for (int slot = 0; tick % period == 0 && slot < SLOTS; slot++)
        empty(slot);
    turn_over(tick, period, innocent);
}

static void append(size_t bytes, double factor, void *(*site)(void *, size_t))
{
    static void *items;
    static size_t used, room = 1024;
    for (used += bytes; used > room;)
        items = site(items, room = (size_t)((double)room * factor));
}

/* A late tick is made up for, so that a leak has a known rate on a busy machine too. */
static void run(void (*step)(int tick), int ticks)
{
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int tick = 0; tick < ticks; tick++) {
        step(tick);
        churn();
        due.tv_nsec += TICK_US * 1000L;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}

static void spawn(void (*step)(int tick), int ticks)
{
    if (fork() == 0) {
        srandom((unsigned)getpid());
        run(step, ticks);
        _exit(0);
    }
}

static void steady(int tick)
{
    turn_over(tick, 10, innocent);
}

static void slow_queue(int tick)
{
    turn_over(tick, TICKS / 5, innocent);
}

static void sawtooth(int tick)
{
    fill_and_empty(tick, 16);
}

static void batches(int tick)
{
    fill_and_empty(tick, TICKS / 4);
}

static void spike(int tick)
{
    steady(tick);
    if (tick == TICKS - 3)
        free(innocent(NULL, HEAP));
}

static void spike_of_small_blocks(int tick)
{
    static void *volatile burst[SLOTS];
    steady(tick);
    for (int i = 0; tick == TICKS - 3 && i < SLOTS; i++)
        burst[i] = innocent(NULL, BLOCK);
    for (int i = 0; tick == TICKS - 3 && i < SLOTS; i++)
        free(burst[i]);
}

static void warm_up(int tick)
{
    if (tick < TICKS / 3)
        turn_over(tick, TICKS / 3, innocent);
}

static void evicting_cache(int tick)
{
    (void)tick;
    for (int i = 0; i < 12 * SLOTS / TICKS; i++)
        replace((int)(random() % SLOTS), innocent);
}

/* Misses grow rarer as it fills. */
static void saturating_cache(int tick)
{
    (void)tick;
    for (int i = 0; i < 6 * SLOTS / TICKS; i++) {
        int slot = (int)(random() % SLOTS);
        if (!slots[slot])
            replace(slot, innocent);
    }
}

static void one_batch(int tick)
{
    turn_over(tick, TICKS, innocent);
    for (int slot = 0; tick == TICKS - 1 && slot < SLOTS; slot++)
        empty(slot);
}

static void full_array(int tick)
{
    append(tick < TICKS / 4 ? HEAP / (TICKS / 4) : 0, 2, innocent);
}

static void job(int tick)
{
    turn_over(tick, TICKS / 8, innocent);
}

static void jobs_in_a_row(int tick)
{
    for (int i = 0; tick == 0 && i < 8; i++) {
        spawn(job, TICKS / 8);
        wait(NULL);
    }
}

static void steady_workers(int tick)
{
    for (int i = 0; tick == 0 && i < 3; i++)
        spawn(steady, TICKS);
}

static void small_leak(int tick)
{
    (void)tick;
    leak(SMALL_LEAK / TICKS);
}

static void large_leak(int tick)
{
    (void)tick;
    leak(10 * SMALL_LEAK / TICKS);
}

static void leak_beside_sawtooth(int tick)
{
    sawtooth(tick);
    small_leak(tick);
}

static void leak_in_a_busy_site(int tick)
{
    turn_over(tick, 5, planted);
    small_leak(tick);
}

static void leak_after_warm_up(int tick)
{
    leak(tick < 20 ? HEAP / 20 : 0);
    small_leak(tick);
}

static void leak_in_bursts(int tick)
{
    leak(tick % 25 == 12 ? SMALL_LEAK / 8 : 0);
}

static void leak_at_random(int tick)
{
    (void)tick;
    leak(random() % 4 == 0 ? 4 * SMALL_LEAK / TICKS : 0);
}

static void leak_that_speeds_up(int tick)
{
    leak(2 * SMALL_LEAK / TICKS * tick / TICKS);
}

static void leak_that_starts_late(int tick)
{
    leak(tick >= TICKS / 3 ? 3 * SMALL_LEAK / 2 / TICKS : 0);
}

/* The run ends anywhere between two moves. */
static size_t array_pace(void)
{
    static size_t bytes;
    if (bytes == 0)
        bytes = (size_t)((double)SMALL_LEAK / TICKS * exp2((double)(random() % 100) / 100));
    return bytes;
}

static void doubling_array(int tick)
{
    (void)tick;
    append(array_pace(), 2, planted);
}

static void array_growing_by_half(int tick)
{
    (void)tick;
    append(array_pace(), 1.5, planted);
}

static void leaking_worker(int tick)
{
    (void)tick;
    leak(SMALL_LEAK / 3 / TICKS);
}

static void leaking_workers(int tick)
{
    for (int i = 0; tick == 0 && i < 3; i++)
        spawn(leaking_worker, TICKS);
}

static void leaking_daemon(int tick)
{
    turn_over(tick, TICKS / 4, innocent);
    if (tick == TICKS / 4 - 1) {
        spawn(small_leak, TICKS);
        _exit(0);
    }
}

static const struct subject {
    const char *name;
    void (*step)(int tick);
    bool leaks;
    int peak_bytes; /* without the churn */
    int bytes_per_second;
} subjects[] = {
#define SUBJECT(step, ...)       \
    {                            \
#step, step, __VA_ARGS__ \
    }
    SUBJECT(steady, false, HEAP, 0),
    SUBJECT(slow_queue, false, HEAP, 0),
    SUBJECT(sawtooth, false, HEAP, 0),
    SUBJECT(batches, false, HEAP, 0),
    SUBJECT(spike, false, 2 * HEAP, 0),
    SUBJECT(spike_of_small_blocks, false, 2 * HEAP, 0),
    SUBJECT(warm_up, false, 0, 0),
    SUBJECT(evicting_cache, false, 0, 0),
    SUBJECT(saturating_cache, false, 0, 0),
    SUBJECT(one_batch, false, 0, 0),
    SUBJECT(full_array, false, 0, 0),
    SUBJECT(jobs_in_a_row, false, 0, 0),
    SUBJECT(steady_workers, false, 0, 0),
    SUBJECT(small_leak, true, 0, SMALL_RATE),
    SUBJECT(large_leak, true, 0, 10 * SMALL_RATE),
    SUBJECT(leak_beside_sawtooth, true, 0, SMALL_RATE),
    SUBJECT(leak_in_a_busy_site, true, 0, SMALL_RATE),
    SUBJECT(leak_after_warm_up, true, 0, SMALL_RATE),
    SUBJECT(leak_in_bursts, true, 0, SMALL_RATE),
    SUBJECT(leak_at_random, true, 0, SMALL_RATE),
    SUBJECT(leak_that_speeds_up, true, 0, 0),
    SUBJECT(leak_that_starts_late, true, 0, 0),
    SUBJECT(doubling_array, true, 0, 0),
    SUBJECT(array_growing_by_half, true, 0, 0),
    SUBJECT(leaking_workers, true, 0, SMALL_RATE),
    SUBJECT(leaking_daemon, true, 0, SMALL_RATE),
};

int main(int argc, char **argv)
{
    const char *seed = getenv("MEMGC_SEED");
    srandom(seed ? (unsigned)strtoul(seed, NULL, 10) : 1);
    for (size_t i = 0; i < sizeof subjects / sizeof subjects[0]; i++) {
        const struct subject *subject = &subjects[i];
        if (argc == 1) {
            printf("%s %s %d %d\n", subject->name, subject->leaks ? "leaks" : "innocent",
                   subject->peak_bytes, subject->bytes_per_second);
        } else if (strcmp(argv[1], subject->name) == 0) {
            run(subject->step, subject->step == jobs_in_a_row ? 1 : TICKS);
            while (wait(NULL) > 0)
                continue;
            return EXIT_SUCCESS;
        }
    }
    return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
