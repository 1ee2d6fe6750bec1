#include "tools/recorder/crew.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

enum {
    /* Two at least, so that one which is reading symbols or closing a large file is not all. */
    FEWEST_WORKERS = 2,
    MOST_WORKERS = 4,

    /* futex_waitv() takes so many words. The tasks that rang last have theirs among them. */
    MOST_BELLS = 128,
    /* How often the other bells are looked at; and all, where the kernel is older than 5.16. */
    CROWD_POLL_NS = 5000000,
    FALLBACK_POLL_NS = 1000000,
    /* Ticks that are this close are taken together. */
    TICK_SLACK_NS = 500000,
};

/* These are the kernel's, and the same on every architecture. Older headers lack them. */
enum { CALL_FUTEX_WAITV = 449, BELL_32_BITS = 2 };
struct bell {
    uint64_t value;
    uint64_t address;
    uint32_t flags;
    uint32_t reserved;
};

TAILQ_HEAD(tasks, task);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER, measured = PTHREAD_COND_INITIALIZER;
static struct tasks roster = TAILQ_HEAD_INITIALIZER(roster), queue = TAILQ_HEAD_INITIALIZER(queue);
static _Atomic uint32_t roster_changes; /* a futex, which wakes the watcher */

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

/* One pass of the watcher over the roster. */
struct round {
    uint64_t now_ns;
    bool workers_advance;
    uint64_t due_ns; /* of the next */
    struct bell bells[MOST_BELLS];
    size_t bell_count;
};

static void listen_to(struct round *round, _Atomic uint32_t *bell, uint32_t value)
{
    if (round->bell_count < MOST_BELLS)
        round->bells[round->bell_count++] = (struct bell){value, (uintptr_t)bell, BELL_32_BITS, 0};
    else
        round->due_ns = MIN(round->due_ns, round->now_ns + CROWD_POLL_NS);
}

/* Lets go of the lock meanwhile. The task stays in the roster, and others may come and go. */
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
static bool visit(struct round *round, struct task *task)
{
    struct channel *channel = task->channel;
    bool asked = channel->meter_bell != 0, tick = task->tick_ns <= round->now_ns + TICK_SLACK_NS;
    if (asked || tick)
        measure(task, asked);
    uint32_t doorbell = channel->doorbell;
    task->wanted |=
        (doorbell != 0 && !task->scheduled) || (tick && round->now_ns >= task->quiet_until_ns);
    if (schedule(task))
        pthread_cond_signal(&queued);
    /* A producer that waits for room gives up once no ticket has been drawn for long. */
    if (doorbell != 0 && round->workers_advance)
        channel->pool.tickets++;

    round->due_ns = MIN(round->due_ns, task->tick_ns);
    listen_to(round, &channel->doorbell, doorbell);
    listen_to(round, &channel->meter_bell, 0);
    return doorbell != 0;
}

static void visit_all(struct round *round)
{
    pthread_mutex_lock(&lock);
    for (struct task *task = TAILQ_FIRST(&roster), *next; task; task = next) {
        bool rang = visit(round, task);
        next = TAILQ_NEXT(task, in_roster);
        if (rang) {
            TAILQ_REMOVE(&roster, task, in_roster);
            TAILQ_INSERT_HEAD(&roster, task, in_roster);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void await_bells(const struct round *round)
{
    struct timespec due = timespec_of(round->due_ns);
    if (syscall(CALL_FUTEX_WAITV, round->bells, round->bell_count, 0, &due, CLOCK_MONOTONIC) >= 0 ||
        errno == EAGAIN || errno == ETIMEDOUT || errno == EFAULT)
        return;
    bell_wait(&roster_changes, round->bells[0].value,
              round->bell_count > 1 ? monotonic_ns() + FALLBACK_POLL_NS : round->due_ns);
}

/* Workers that compute are busy, however long they take. Those that are all stuck, as on a pipe
 * that nobody reads, must not keep the program waiting. */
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
        struct round round;
        round.now_ns = monotonic_ns();
        round.due_ns = round.now_ns + 60 * NS_PER_SECOND;
        round.bell_count = 0;
        round.workers_advance = false;
        if (round.now_ns >= check_due_ns) {
            uint64_t before_ns = last_worked_ns;
            last_worked_ns = worked_ns();
            round.workers_advance = last_worked_ns != before_ns;
            check_due_ns = round.now_ns + NS_PER_SECOND / 4;
        }
        listen_to(&round, &roster_changes, roster_changes);
        visit_all(&round);
        await_bells(&round);
    }
    return unused;
}

int crew_start(void)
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

void crew_watch(struct task *task)
{
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_HEAD(&roster, task, in_roster);
    pthread_mutex_unlock(&lock);
    roster_changes++;
    futex_wake_all(&roster_changes, FUTEX_ANY_PROCESS);
}

void crew_unwatch(struct task *task)
{
    pthread_mutex_lock(&lock);
    while (task->being_measured)
        pthread_cond_wait(&measured, &lock);
    TAILQ_REMOVE(&roster, task, in_roster);
    pthread_mutex_unlock(&lock);
}

static void unlock_and_schedule(struct task *task)
{
    bool joined = schedule(task);
    pthread_mutex_unlock(&lock);
    if (joined)
        pthread_cond_signal(&queued);
}

void crew_summon(struct task *task)
{
    pthread_mutex_lock(&lock);
    task->wanted = true;
    unlock_and_schedule(task);
}

void crew_release(struct task *task)
{
    pthread_mutex_lock(&lock);
    task->held = false;
    unlock_and_schedule(task);
}
