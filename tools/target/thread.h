/* Stops the threads of another process, and lets them go on as if nothing had happened.
 *
 * No signal is sent or lost. A system call that the stop has interrupted starts again, though some,
 * such as epoll_wait(), then wait their whole time anew. If the tracer dies, the kernel lets the
 * threads go.
 *
 * All calls for a thread must come from one thread of ours, which may lose a SIGCHLD to them. A
 * thread that has not stopped in time stays traced until that one ends, so it should end soon.
 */
#ifndef TOOLS_TARGET_THREAD_H
#define TOOLS_TARGET_THREAD_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct stopped_thread {
    pid_t id;
    bool is_suspended; /* by job control; it stays so when it is let go */
    struct user_regs_struct registers;
};

/* Returns 0 or -errno: -EPERM, -ESRCH, -ETIMEDOUT, or -ENOSYS on a processor that is not known. */
int thread_stop(pid_t id, struct stopped_thread *thread);
void thread_release(const struct stopped_thread *thread);

/* Whether a stop would now be noticed or slow: the thread is in a system call that would return
 * with part of its work done, such as a long write() to a pipe, or in one that is uninterruptible.
 */
bool thread_is_uninterruptible(pid_t id);

struct stopped_threads {
    struct stopped_thread *items;
    size_t count;
};

/* Stops every thread, with those that start meanwhile. After an error, none is left stopped. */
int threads_stop(pid_t pid, struct stopped_threads *threads);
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

bool thread_set_registers(pid_t id, const struct user_regs_struct *registers);

#endif
