#include "tools/recorder/workers.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

enum {
    /* Two at least, so that encoding goes on while one reads symbols or closes a large file. */
    FEWEST_WORKERS = 2,
    MOST_WORKERS = 4,

    /* The limit of futex_waitv(). The tasks that rang most recently get these places. */
    MOST_BELLS = 128,
    /* How often the other bells are looked at; and all, where the kernel is older than 5.16. */
    OVERFLOW_POLL_NS = 5000000,
    FALLBACK_POLL_NS = 1000000,
    /* Ticks that are this close are taken together. */
    TICK_SLACK_NS = 500000,
};

/* These are the kernel's, and the same on every architecture. Older headers lack them. */
enum { CALL_FUTEX_WAITV = 449, FUTEX_32_BITS = 2 };
struct futex_waiter {
    uint64_t value;
    uint64_t address;
    uint32_t flags;
    uint32_t reserved;
};

TAILQ_HEAD(tasks, task);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER, measured = PTHREAD_COND_INITIALIZER;
static struct tasks watched = TAILQ_HEAD_INITIALIZER(watched),
                    queue = TAILQ_HEAD_INITIALIZER(queue);
static _Atomic uint32_t watched_changes; /* a futex, which wakes the watcher */

/* Set before the watcher starts. */
static clockid_t worker_clocks[MOST_WORKERS];
static int worker_count;

/* The caller holds the lock. Returns whether the task has joined the queue. */
static bool schedule(struct task *task)
{
    if (!task->wanted || task->scheduled || task->held)
        return false;
    task->scheduled = true;
    TAILQ_INSERT_TAIL(&queue, task, in_queue);
    return true;
}

static void *work(void *unused)
{
    for (pthread_mutex_lock(&lock);;) {
        while (TAILQ_EMPTY(&queue))
            pthread_cond_wait(&queued, &lock);
        struct task *task = TAILQ_FIRST(&queue);
        TAILQ_REMOVE(&queue, task, in_queue);
        task->wanted = false;
        pthread_mutex_unlock(&lock);
        enum turn_outcome outcome = task->turn(task);
        pthread_mutex_lock(&lock);
        if (outcome != TURN_LAST) {
            task->scheduled = false;
            task->wanted |= outcome == TURN_AGAIN || task->channel->doorbell != 0;
            schedule(task);
        }
    }
    return unused;
}

/* One pass of the watcher over the watched tasks. */
struct watcher_pass {
    uint64_t now_ns;
    bool workers_advance;
    uint64_t due_ns; /* when the next pass must begin */
    struct futex_waiter bells[MOST_BELLS];
    size_t bell_count;
};

static void listen_to(struct watcher_pass *pass, _Atomic uint32_t *bell, uint32_t value)
{
    if (pass->bell_count < MOST_BELLS)
        pass->bells[pass->bell_count++] =
            (struct futex_waiter){value, (uintptr_t)bell, FUTEX_32_BITS, 0};
    else
        pass->due_ns = MIN(pass->due_ns, pass->now_ns + OVERFLOW_POLL_NS);
}

/* Lets go of the lock meanwhile. The task stays in the list, and others may come and go. */
static void measure(struct task *task, bool asked)
{
    task->being_measured = true;
    pthread_mutex_unlock(&lock);
    uint64_t tick_ns = task->measure(task);
    if (asked)
        bell_set(&task->channel->meter_bell, 0);
    pthread_mutex_lock(&lock);
    task->tick_ns = tick_ns;
    task->being_measured = false;
    pthread_cond_broadcast(&measured);
}

/* Returns whether its doorbell has rung. */
static bool check_task(struct watcher_pass *pass, struct task *task)
{
    struct channel *channel = task->channel;
    bool asked = channel->meter_bell != 0, tick = task->tick_ns <= pass->now_ns + TICK_SLACK_NS;
    if (asked || tick)
        measure(task, asked);
    uint32_t doorbell = channel->doorbell;
    task->wanted |=
        (doorbell != 0 && !task->scheduled) || (tick && pass->now_ns >= task->quiet_until_ns);
    if (schedule(task))
        pthread_cond_signal(&queued);
    /* A producer that has rung may be waiting for room, and gives up unless it sees progress. */
    if (doorbell != 0) {
        channel->progress += pass->workers_advance;
        pass->due_ns = MIN(pass->due_ns, pass->now_ns + CHANNEL_PROGRESS_NS);
    }

    pass->due_ns = MIN(pass->due_ns, task->tick_ns);
    listen_to(pass, &channel->doorbell, doorbell);
    listen_to(pass, &channel->meter_bell, 0);
    return doorbell != 0;
}

static void check_all_tasks(struct watcher_pass *pass)
{
    pthread_mutex_lock(&lock);
    for (struct task *task = TAILQ_FIRST(&watched), *next; task; task = next) {
        bool rang = check_task(pass, task);
        next = TAILQ_NEXT(task, in_watched);
        if (rang) {
            TAILQ_REMOVE(&watched, task, in_watched);
            TAILQ_INSERT_HEAD(&watched, task, in_watched);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void await_bells(const struct watcher_pass *pass)
{
    struct timespec due = timespec_of(pass->due_ns);
    if (syscall(CALL_FUTEX_WAITV, pass->bells, pass->bell_count, 0, &due, CLOCK_MONOTONIC) >= 0 ||
        errno == EAGAIN || errno == ETIMEDOUT || errno == EFAULT)
        return;
    bell_wait(&watched_changes, pass->bells[0].value,
              pass->bell_count > 1 ? monotonic_ns() + FALLBACK_POLL_NS : pass->due_ns);
}

/* The workers' processor time, which tells slow ones from stuck ones. If all are stuck, as on a
 * pipe that nobody reads, the program must not be kept waiting. */
static uint64_t worked_ns(void)
{
    uint64_t total_ns = 0;
    for (int i = 0; i < worker_count; i++)
        total_ns += clock_read_ns(worker_clocks[i]);
    return total_ns;
}

static void *watch(void *unused)
{
    for (uint64_t check_due_ns = 0, last_worked_ns = 0;;) {
        struct watcher_pass pass;
        pass.now_ns = monotonic_ns();
        pass.due_ns = pass.now_ns + 60 * NS_PER_SECOND;
        pass.bell_count = 0;
        pass.workers_advance = false;
        if (pass.now_ns >= check_due_ns) {
            uint64_t before_ns = last_worked_ns;
            last_worked_ns = worked_ns();
            pass.workers_advance = last_worked_ns != before_ns;
            check_due_ns = pass.now_ns + CHANNEL_PROGRESS_NS;
        }
        listen_to(&pass, &watched_changes, watched_changes);
        check_all_tasks(&pass);
        await_bells(&pass);
    }
    return unused;
}

int workers_start(void)
{
    cpu_set_t cpus;
    int wanted = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MOST_WORKERS;
    wanted = MAX(FEWEST_WORKERS, MIN(wanted, MOST_WORKERS));

    pthread_t thread;
    int error = 0;
    while (worker_count < wanted && !(error = pthread_create(&thread, NULL, work, NULL)))
        pthread_getcpuclockid(thread, &worker_clocks[worker_count++]);
    return error ? -error : -pthread_create(&thread, NULL, watch, NULL);
}

void workers_watch(struct task *task)
{
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_HEAD(&watched, task, in_watched);
    pthread_mutex_unlock(&lock);
    watched_changes++;
    futex_wake_all(&watched_changes, FUTEX_ANY_PROCESS);
}

void workers_unwatch(struct task *task)
{
    pthread_mutex_lock(&lock);
    while (task->being_measured)
        pthread_cond_wait(&measured, &lock);
    TAILQ_REMOVE(&watched, task, in_watched);
    pthread_mutex_unlock(&lock);
}

static void unlock_and_schedule(struct task *task)
{
    bool joined = schedule(task);
    pthread_mutex_unlock(&lock);
    if (joined)
        pthread_cond_signal(&queued);
}

void workers_wake(struct task *task)
{
    pthread_mutex_lock(&lock);
    task->wanted = true;
    unlock_and_schedule(task);
}

void workers_release(struct task *task)
{
    pthread_mutex_lock(&lock);
    task->held = false;
    unlock_and_schedule(task);
}
