/* Has a stopped thread of another process call a function.
 *
 * The thread gets a signal frame for the state that it was in, and runs a stub that ends by
 * returning from that frame. So even if the tracer dies, the thread gets back its registers, signal
 * mask, errno and dlerror(). Before it returns, the stub waits a second. In that time a living
 * tracer restores the thread itself, which also keeps what is left of a sleep. Signals wait.
 */
#ifndef TOOLS_TARGET_REMOTE_CALL_H
#define TOOLS_TARGET_REMOTE_CALL_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"

/* What all calls in a process share. */
struct caller {
    uint64_t stub;
    uint64_t errno_location;
    int64_t dlerror_offset;
    uint64_t lock, timed_lock, unlock; /* or zeros */
};

/* Stops no thread. Returns false unless the process has glibc, and room for the stub. */
bool caller_prepare(struct caller *caller, const struct modules *modules);

/* For functions that use the loader. Its lock may be held by a constructor that is waiting for the
 * borrowed thread, so each call is then made only if the lock can be had within milliseconds.
 * Returns false if the lock cannot be found. */
bool caller_use_loader_lock(struct caller *caller, const struct modules *modules);

struct remote_call {
    uint64_t function; /* libc's syscall() makes a system call */
    uint64_t arguments[6];
    /* If set, it is copied to the thread's stack and back. Its address there is added to the
     * argument of that number. */
    void *data;
    size_t data_bytes;
    unsigned data_argument;
    /* If set, it is called with 0 when `function` returns 0: dlerror() after dlopen(). */
    uint64_t on_zero;

    uint64_t result, on_zero_result;
    int error; /* errno, as `function` left it */
};

/* The thread must have room on its stack, and hold no lock that the function needs: see
 * safe_point.h. Returns 0 or -errno, and the thread is to be released either way. After -ETIMEDOUT
 * the stub restores it. -EFAULT says that the call crashed, and was given up. -EDEADLK says that
 * it was not made, since the loader was busy. */
int remote_call_make(const struct caller *caller, const struct stopped_thread *thread,
                     struct remote_call *call);

#endif
