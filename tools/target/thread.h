/* Stops the threads of another process, and lets them go on as if nothing had happened.
 *
 * No signal is sent or lost. A system call that the stop has interrupted is finished, in the time
 * that it had left: see resumption.h. If the tracer dies, the kernel lets the threads go.
 *
 * The kernel discards an ignored signal only if the thread that it is addressed to is not traced.
 * Otherwise it wakes another thread for it, whose epoll_wait() then fails with EINTR. So addressees
 * are the last to be stopped, and the first to be let go.
 *
 * All calls for a thread must come from one thread of ours, which may lose a SIGCHLD to them. A
 * thread that has not stopped in time stays traced until that one ends, so it should end soon.
 */
#ifndef TOOLS_TARGET_THREAD_H
#define TOOLS_TARGET_THREAD_H

#include "tools/target/thread_activity.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct modules;

struct stopped_threads {
    struct stopped_thread *items;
    size_t count;
    pid_t obstacle; /* after -EBUSY, the thread that could not be stopped */
};

struct stopped_thread {
    pid_t id;
    bool is_suspended;                 /* by job control; it stays so when it is let go */
    struct user_regs_struct registers; /* as the program knows them */

    struct thread_activity activity; /* just before the stop */
    struct resumption *resumption;   /* NULL unless it has the rest of a call to do */
    struct stopped_threads held;     /* others that are let go with it */
};

/* Returns 0 or -errno: -EPERM, -ESRCH, -ETIMEDOUT, or -ENOSYS on a processor that is not known. */
int thread_stop(const struct modules *modules, pid_t id, struct stopped_thread *thread);
/* The same. If the thread is an addressee, those that a signal would wake in its place are held. */
int thread_stop_shielded(const struct modules *modules, pid_t id, struct stopped_thread *thread);
void thread_release(struct stopped_thread *thread);

/* Lets a stopped thread run for a moment. It stays traced, so no signal can wake it unseen. */
void thread_run_on(struct stopped_thread *thread);
int thread_stop_again(const struct modules *modules, struct stopped_thread *thread);

/* Whether a stop would now be noticed or slow: the thread is in a system call that cannot be
 * finished afterwards, or in one that is uninterruptible. */
bool thread_is_uninterruptible(const struct thread_activity *activity);

/* Stops every thread that is not yet in `threads`, with those that start meanwhile. The list starts
 * as zeros. Returns how many that were, or -errno: -EBUSY if one stays uninterruptible. After an
 * error, none is left stopped. */
int threads_stop(const struct modules *modules, struct stopped_threads *threads);
void threads_release(struct stopped_threads *threads);

/* The rest is for remote_call.c and tracee.c. */

/* Waits for a traced thread to stop or end, and leaves that to be waited for again. It also looks
 * every `poll_ns`, in case another thread has taken the SIGCHLD. Returns 0, -ESRCH or -ETIMEDOUT.
 */
int thread_await_change(pid_t id, uint64_t deadline_ns, uint64_t poll_ns, siginfo_t *change);

enum thread_event { THREAD_HALTED, THREAD_AT_SYSTEM_CALL, THREAD_HAS_SIGNAL };

/* Waits for a traced thread's next stop, and returns an enum thread_event or -errno. */
int thread_await(pid_t id, uint64_t deadline_ns, int *signal);
/* Brings a traced thread, running or at any stop, to the stop that thread_stop() makes. */
int thread_halt(struct stopped_thread *thread);

/* Those with which the thread will go on. */
const struct user_regs_struct *thread_next_registers(const struct stopped_thread *thread);
bool thread_set_registers(pid_t id, const struct user_regs_struct *registers);

#endif
