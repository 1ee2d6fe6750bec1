#include "tools/target/thread_activity.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of the file `stat`, numbered as in proc(5). */
enum { STAT_STATE = 3, STAT_FLAGS = 9, STAT_EXIT_SIGNAL = 38, STAT_PROCESSOR = 39 };
enum { FLAG_IO_WORKER = 0x10 };

/* The scheduler's clock is not steered as ours is, and may run ahead by one part in this many. */
enum { CLOCK_DRIFT = 2000 };

/* The files directly under /proc/ID add up all threads, which is slow if there are many. */
static char *thread_text(pid_t id, const char *name)
{
    char *path = must_format("task/%d/%s", id, name), *text = proc_text(id, path);
    free(path);
    return text;
}

/* The thread's name comes second, and may hold anything. */
static const char *stat_field(const char *stat, int number)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static long stat_number(const char *stat, int number)
{
    return strtol(stat_field(stat, number), NULL, 10);
}

static void read_call(struct thread_activity *activity)
{
    char *text = proc_text(activity->id, "syscall"), *rest = text;
    long number = text ? strtol(text, &rest, 10) : -1;
    if (rest != text && number >= 0) {
        activity->call.number = number;
        for (size_t i = 0; i < LENGTH_OF(activity->call.arguments); i++)
            activity->call.arguments[i] = strtoull(rest, &rest, 16);
        activity->sp = strtoull(rest, &rest, 16);
        activity->pc = strtoull(rest, &rest, 16);
    }
    free(text);
}

struct thread_activity thread_activity_read(pid_t id)
{
    char *stat = thread_text(id, "stat"), *children = thread_text(id, "children");
    struct thread_activity activity = {
        .id = id,
        .state = *stat_field(stat, STAT_STATE),
        .is_kernel_worker = stat_number(stat, STAT_FLAGS) & FLAG_IO_WORKER,
        .is_addressee = children || stat_number(stat, STAT_EXIT_SIGNAL) >= 0,
        .call.number = -1,
        .sleeps = -1,
    };
    free(children);
    free(stat);
    if (activity.state != 'R')
        read_call(&activity);
    return activity;
}

struct schedule {
    int64_t last_ran_ns; /* by the clock of its processor, or 0 */
    long sleeps;
};

static const char *schedule_field(const char *text, const char *key)
{
    const char *line = text ? strstr(text, key) : NULL, *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 : NULL;
}

static struct schedule read_schedule(pid_t id)
{
    struct schedule schedule = {.sleeps = -1};
    char *text = proc_text(id, "sched"), *fraction;
    const char *last_ran = schedule_field(text, "\nse.exec_start"),
               *sleeps = schedule_field(text, "\nnr_voluntary_switches");
    if (last_ran && sleeps) {
        int64_t milliseconds = strtoll(last_ran, &fraction, 10);
        schedule.last_ran_ns = milliseconds * 1000000 + strtol(fraction + 1, NULL, 10);
        schedule.sleeps = strtol(sleeps, NULL, 10);
    }
    free(text);
    return schedule;
}

/* Each processor's clock leaves out the time that interrupts and the hypervisor have taken from it.
 * Any delay in here makes the lag seem greater, and so a sleep shorter than it was. */
static struct processor_clock read_clock(size_t processor)
{
    struct processor_clock clock = {0};
    cpu_set_t usual, one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    if (sched_getaffinity(0, sizeof usual, &usual) != 0 ||
        sched_setaffinity(0, sizeof one, &one) != 0)
        return clock;
    clock_read_ns(CLOCK_THREAD_CPUTIME_ID); /* has the scheduler note that we are running */
    int64_t its_ns = read_schedule(gettid()).last_ran_ns;
    uint64_t our_ns = monotonic_ns();
    if (its_ns > 0)
        clock = (struct processor_clock){our_ns, (int64_t)our_ns - its_ns};
    sched_setaffinity(0, sizeof usual, &usual);
    return clock;
}

static struct processor_clock clock_of(struct processor_clocks *clocks, size_t processor)
{
    if (processor >= clocks->count)
        clocks->items = must_realloc(clocks->items, processor + 1, sizeof *clocks->items);
    while (clocks->count <= processor)
        clocks->items[clocks->count++] = (struct processor_clock){0};
    if (clocks->items[processor].read_ns == 0)
        clocks->items[processor] = read_clock(processor);
    return clocks->items[processor];
}

void thread_activity_time(struct thread_activity *activity, struct processor_clocks *clocks)
{
    struct schedule schedule = read_schedule(activity->id);
    activity->sleeps = schedule.sleeps;
    char *stat = thread_text(activity->id, "stat");
    activity->last_ran_ns = schedule.last_ran_ns;
    activity->processor = stat_number(stat, STAT_PROCESSOR);
    if (schedule.last_ran_ns > 0 && *stat_field(stat, STAT_STATE) == 'S') {
        struct processor_clock clock = clock_of(clocks, activity->processor);
        uint64_t since_ns = schedule.last_ran_ns + clock.lag_ns;
        /* The lag only grows, so a reading is safe for the times before it. */
        if (since_ns < clock.read_ns)
            activity->asleep_since_ns = since_ns + (clock.read_ns - since_ns) / CLOCK_DRIFT;
        else
            activity->asleep_since_ns = monotonic_ns();
    }
    free(stat);
}

uint64_t thread_activity_last_ran_ns(const struct thread_activity *activity)
{
    struct processor_clock clock = read_clock(activity->processor);
    return clock.read_ns ? (uint64_t)(activity->last_ran_ns + clock.lag_ns) : monotonic_ns();
}

long thread_activity_new_sleeps(const struct thread_activity *activity)
{
    return activity->sleeps < 0 ? -1 : read_schedule(activity->id).sleeps - activity->sleeps;
}
