#include "tools/target/remote_call.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"
#include "tools/target/stub.h"
#include "tools/target/thread_reaper.h"
#include "tools/target/thread_stack.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define CALL_TIMEOUT_NS (10 * NS_PER_SECOND)
#define STUCK_NS (2 * NS_PER_SECOND)
enum { POLL_NS = 20000, LOCK_PATIENCE_NS = 3000000, STUB_TIMEOUT_SECONDS = 1 };
enum { SIGNAL_FRAME_BYTES = 16 * 1024 };

/* These are not blocked, or the kernel would take away the program's handler if one came. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define FAULTS                                                                            \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

static bool is_recursive_mutex(const pthread_mutex_t *mutex)
{
    const pthread_mutex_t model = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    size_t fixed = offsetof(pthread_mutex_t, __data.__kind); /* what comes before changes in use */
    return memcmp((const char *)mutex + fixed, (const char *)&model + fixed,
                  sizeof model - fixed) == 0;
}

/* The loader's variables hold three recursive mutexes in a row, at a place that differs between
 * versions. dlopen() takes the first before any other. Returns its address, or 0. */
static uint64_t find_loader_lock(const struct modules *modules)
{
    enum { SEARCHED_BYTES = 4096, LOCKS = 3 };
    uint64_t start = module_symbol(modules->loader, "_rtld_global");
    for (uint64_t at = start; start && at < start + SEARCHED_BYTES; at += sizeof(uint64_t)) {
        pthread_mutex_t locks[LOCKS];
        size_t found = 0;
        if (!proc_read(modules->pid, at, locks, sizeof locks))
            break;
        while (found < LOCKS && is_recursive_mutex(&locks[found]))
            found++;
        if (found == LOCKS)
            return at;
    }
    return 0;
}

bool caller_prepare(struct caller *caller, const struct modules *modules)
{
    if (!machine_is_known)
        return false;
    *caller = (struct caller){
        .stub = stub_address(modules),
        .errno_location = module_symbol(modules->libc, "__errno_location"),
    };
    uint64_t dlerror_word = module_symbol(modules->libc, "__libc_dlerror_result");
    if (dlerror_word)
        caller->dlerror_offset = (int64_t)(dlerror_word - module_symbol(modules->libc, "errno"));
    return caller->errno_location && caller->stub;
}

bool caller_use_loader_lock(struct caller *caller, const struct modules *modules)
{
    caller->lock = find_loader_lock(modules);
    caller->timed_lock = module_symbol(modules->libc, "pthread_mutex_timedlock");
    caller->unlock = module_symbol(modules->libc, "pthread_mutex_unlock");
    return caller->lock && caller->timed_lock && caller->unlock;
}

/* The second mutex is held during the callbacks of dl_iterate_phdr(). It cannot be taken in advance
 * like the first, since a child that was forked meanwhile would find it locked for good. */
static bool is_listing_modules(const struct caller *caller, pid_t id)
{
    pthread_mutex_t locks[2];
    return caller->lock && proc_read(id, caller->lock, locks, sizeof locks) &&
           locks[1].__data.__lock != 0;
}

static bool is_fault(pid_t id, int signal)
{
    siginfo_t info;
    return FAULTS & SIGNAL_BIT(signal) && ptrace(PTRACE_GETSIGINFO, id, 0L, &info) == 0 &&
           info.si_code > 0;
}

static bool is_done(pid_t id, const struct saved_context *saved)
{
    uint64_t done = 0;
    proc_read(id, saved->request + offsetof(struct stub_request, done), &done, sizeof done);
    return done == saved->request;
}

/* Lets the thread run until the call has ended or crashed. Its memory is polled for that: a
 * signal would still come if the tracer died, and stops at each system call are slow. */
static int await_call(pid_t id, const struct saved_context *saved, uint64_t timeout_ns)
{
    uint64_t deadline_ns = monotonic_ns() + timeout_ns;
    ptrace(PTRACE_CONT, id, 0L, 0L);
    while (!is_done(id, saved)) {
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        int signal, event = thread_await(id, monotonic_ns() + POLL_NS, &signal);
        if (event == -ESRCH)
            return event;
        if (event == THREAD_HAS_SIGNAL && is_fault(id, signal)) {
            ptrace(PTRACE_INTERRUPT, id, 0L, 0L);
            ptrace(PTRACE_CONT, id, 0L, 0L);
            return -EFAULT;
        }
        if (event >= 0)
            ptrace(PTRACE_CONT, id, 0L, event == THREAD_HAS_SIGNAL ? (long)signal : 0L);
    }
    return 0;
}

static bool set_signal_mask(pid_t id, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, id, sizeof mask, &mask) == 0;
}

/* The call may be waiting for a lock of malloc's whose owner a collector has suspended, while the
 * collector waits for this thread to answer its signal. So a call that is stuck gets signals. */
static int await_stuck_call(pid_t id, const struct saved_context *saved)
{
    int error = thread_halt(&(struct stopped_thread){.id = id});
    if (error)
        return error;
    if (!is_done(id, saved))
        set_signal_mask(id, saved->signal_mask);
    return await_call(id, saved, CALL_TIMEOUT_NS);
}

/* The registers come last: until they are set, the frame would restore everything. */
static int restore_thread(const struct stopped_thread *thread, const struct saved_context *saved)
{
    return set_signal_mask(thread->id, saved->signal_mask) && machine_restore(thread, saved)
               ? 0
               : -errno;
}

static int run_stub(const struct stopped_thread *thread, struct saved_context *saved)
{
    pid_t id = thread->id;
    if (ptrace(PTRACE_GETSIGMASK, id, sizeof(uint64_t), &saved->signal_mask) != 0 ||
        !stub_place(id, saved->stub) || !machine_enter_stub(thread, saved))
        return -errno;
    set_signal_mask(id, saved->signal_mask | ~FAULTS);
    int outcome = await_call(id, saved, STUCK_NS);
    /* A fork of much memory is slow too, and its copy must be born with signals blocked. */
    if (outcome == -ETIMEDOUT && thread_activity_read(id).call.number == SYS_futex)
        outcome = await_stuck_call(id, saved);
    else if (outcome == -ETIMEDOUT)
        outcome = await_call(id, saved, CALL_TIMEOUT_NS);
    struct stopped_thread halted = {.id = id};
    int signal, error = outcome == -ESRCH ? outcome : 0;
    if (outcome == -EFAULT)
        error = thread_await(id, monotonic_ns() + CALL_TIMEOUT_NS, &signal) < 0 ? -ESRCH : 0;
    else if (!error)
        error = thread_halt(&halted);
    if (error)
        return error;
    /* If it is not waiting at the stub's end, it is still in the call, or has already returned. */
    if (outcome != -EFAULT && (outcome || machine_view(&halted.registers).sp != saved->frame))
        return -ETIMEDOUT;
    error = restore_thread(thread, saved);
    return error ? error : outcome;
}

int remote_call_make(const struct caller *caller, const struct stopped_thread *thread,
                     struct remote_call *call)
{
    if (is_listing_modules(caller, thread->id))
        return -EDEADLK;
    struct stopped_thread borrowed = {.id = thread->id,
                                      .registers = *thread_next_registers(thread)};
    uint64_t top = machine_view(&borrowed.registers).sp - MACHINE_RED_ZONE_BYTES;
    uint64_t data = (top - call->data_bytes) & -(uint64_t)16;
    struct stub_request request = {
        .errno_location = caller->errno_location,
        .dlerror_offset = caller->dlerror_offset,
        .function = call->function,
        .on_zero = call->on_zero,
        .timeout.tv_sec = STUB_TIMEOUT_SECONDS,
        .lock = caller->lock,
        .timed_lock = caller->timed_lock,
        .unlock = caller->unlock,
        .lock_deadline = timespec_of(clock_read_ns(CLOCK_REALTIME) + LOCK_PATIENCE_NS),
    };
    memcpy(request.arguments, call->arguments, sizeof request.arguments);
    if (call->data)
        request.arguments[call->data_argument] += data;
    struct saved_context saved = {.stub = caller->stub, .request = data - sizeof request};
    thread_stack_extend(thread->id, saved.request - SIGNAL_FRAME_BYTES);
    if (!proc_write(thread->id, data, call->data, call->data_bytes) ||
        !proc_write(thread->id, saved.request, &request, sizeof request))
        return -errno;

    struct thread_reaper reaper;
    thread_reaper_start(&reaper, &thread->held);
    int error = run_stub(&borrowed, &saved);
    thread_reaper_end(&reaper);
    free(saved.vectors);
    if (error)
        return error;
    if (!proc_read(thread->id, data, call->data, call->data_bytes) ||
        !proc_read(thread->id, saved.request, &request, sizeof request))
        return -errno;
    if (request.lock_error)
        return -EDEADLK;
    call->result = request.result;
    call->on_zero_result = request.on_zero_result;
    call->error = (int)request.error;
    return 0;
}
