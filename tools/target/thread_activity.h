/* What a thread of another process is doing, as far as procfs tells without stopping it. */
#ifndef TOOLS_TARGET_THREAD_ACTIVITY_H
#define TOOLS_TARGET_THREAD_ACTIVITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct system_call {
    long number; /* -1 for none */
    uint64_t arguments[6];
};

struct thread_activity {
    pid_t id;
    char state;            /* the letter that ps shows, or 0 if it has gone */
    bool is_kernel_worker; /* io_uring's threads, which run none of the program's code */
    /* Signals for the whole process are addressed to its first thread, and SIGCHLD to the thread
     * that made the child. */
    bool is_addressee;

    struct system_call call; /* in which it is blocked */
    uint64_t sp, pc;         /* if it is blocked */

    /* Set by thread_activity_time(). */
    long sleeps;              /* how often it has blocked, or -1 */
    uint64_t asleep_since_ns; /* by our monotonic clock, and never too early; or 0 */
    int64_t last_ran_ns;      /* by the clock of `processor` */
    size_t processor;
};

struct thread_activity thread_activity_read(pid_t id);

/* How far the scheduler's clock of each processor is behind ours. That changes, so it is good for
 * one round of a process's threads. Starts as zeros. */
struct processor_clocks {
    struct processor_clock {
        uint64_t read_ns;
        int64_t lag_ns;
    } * items; /* by processor */
    size_t count;
};

/* Finds out when the thread last ran. To read a processor's clock, the caller runs on it. */
void thread_activity_time(struct thread_activity *activity, struct processor_clocks *clocks);

/* For a thread that was runnable then: about when it had last run, by our clock. */
uint64_t thread_activity_last_ran_ns(const struct thread_activity *activity);

/* How often the thread has blocked or stopped since thread_activity_time(), or -1. */
long thread_activity_new_sleeps(const struct thread_activity *activity);

#endif
