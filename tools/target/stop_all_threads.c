#include "tools/target/stop_all_threads.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"
#include "tools/target/thread_reaper.h"
#include "tools/target/unfinishable_calls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A thread that is inside malloc runs on in short steps while the others wait. If that takes
     * too long, all run for a while before the next try. */
    STEP_US = 20,
    STEPPING_NS = 20 * 1000 * 1000,
    RETRY_US = 20 * 1000,
    LEAST_TRIES = 5,
    TRYING_NS = 2000 * 1000 * 1000,

    MALLOC_CODE_BYTES = 48 * 1024, /* more than it has on either side of malloc() */
};

/* NULL stands for none. */
struct busy_code {
    struct span libc, malloc, library;
};

static struct span span_of(const struct module *module)
{
    return module ? module->span : (struct span){0};
}

/* The allocator's own functions have no symbols, but they are linked between these two. */
static struct span malloc_code(struct module *libc)
{
    uint64_t malloc = module_symbol(libc, "malloc");
    struct span most = {malloc - MALLOC_CODE_BYTES, malloc + MALLOC_CODE_BYTES};
    struct span code = {module_symbol(libc, "tss_set"), module_symbol(libc, "malloc_info")};
    return span_holds(code, malloc) && span_holds(most, code.start) && span_holds(most, code.end)
               ? code
               : most;
}

static bool changes_mappings(long system_call)
{
    return system_call == SYS_brk || system_call == SYS_mmap || system_call == SYS_munmap ||
           system_call == SYS_mremap;
}

static bool is_busy(const struct busy_code *code, const struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    if (!code || view.was_waiting)
        return false;
    /* In memcpy() and the like, the return address is at the top of the stack. */
    uint64_t caller = 0;
    if (span_holds(code->libc, view.pc))
        proc_read(thread->id, view.sp, &caller, sizeof caller);
    return span_holds(code->malloc, view.pc) || span_holds(code->malloc, caller) ||
           span_holds(code->library, view.pc) || changes_mappings(view.system_call);
}

/* Lets the busy threads run for one step. Returns how many there were, or -1 if one has ended. */
static int step_busy_threads(const struct busy_code *code, const struct modules *modules,
                             struct stopped_threads *threads)
{
    size_t *busy = must_alloc(threads->count, sizeof *busy);
    int count = 0;
    for (size_t i = 0; i < threads->count; i++) {
        if (is_busy(code, &threads->items[i])) {
            thread_run_on(&threads->items[i]);
            busy[count++] = i;
        }
    }
    if (count > 0)
        usleep(STEP_US);
    bool has_lost_one = false;
    struct thread_reaper reaper;
    thread_reaper_start(&reaper, threads);
    for (int i = 0; i < count; i++)
        has_lost_one |= thread_stop_again(modules, &threads->items[busy[i]]) != 0;
    thread_reaper_end(&reaper);
    free(busy);
    return has_lost_one ? -1 : count;
}

static bool await_no_busy_thread(const struct busy_code *code, const struct modules *modules,
                                 struct stopped_threads *threads)
{
    uint64_t deadline_ns = monotonic_ns() + STEPPING_NS;
    int busy = step_busy_threads(code, modules, threads);
    if (busy == 0)
        return true;
    while (busy > 0 && monotonic_ns() < deadline_ns)
        busy = step_busy_threads(code, modules, threads);
    /* One that ran on may have started another. */
    return busy == 0 && threads_stop(modules, threads) == 0;
}

static char *describe_obstacle(pid_t thread)
{
    return must_format("thread %d stayed in a system call that cannot be stopped unnoticed",
                       thread);
}

/* Sets *may_retry if the reason may soon be gone. */
static char *try_once(const struct busy_code *code, const struct modules *modules,
                      struct stopped_threads *threads, bool *may_retry)
{
    *may_retry = true;
    *threads = (struct stopped_threads){0};
    int error = MIN(threads_stop(modules, threads), 0);
    if (error == -EBUSY)
        return describe_obstacle(threads->obstacle);
    if (!error && await_no_busy_thread(code, modules, threads))
        return NULL;
    if (!error) {
        threads_release(threads);
        return must_strdup("a thread stayed inside malloc");
    }
    long tracer = error == -EPERM ? proc_status_number(modules->pid, "TracerPid") : 0;
    *may_retry = tracer != 0;
    if (tracer)
        return must_format("process %ld is tracing it, and a process can have one tracer", tracer);
    if (error == -EPERM)
        return must_strdup("memgc may not trace it: see ptrace(2) on permissions");
    return must_format("it cannot be stopped: %s", strerror(-error));
}

static char *stop_outside(const struct busy_code *code, struct modules *modules,
                          struct stopped_threads *threads)
{
    uint64_t deadline_ns = monotonic_ns() + TRYING_NS;
    for (int tries = 1;; tries++) {
        bool may_retry;
        char *problem = try_once(code, modules, threads, &may_retry);
        if (!problem || !may_retry || (tries >= LEAST_TRIES && monotonic_ns() > deadline_ns))
            return problem;
        free(problem);
        usleep(RETRY_US);
    }
}

char *stop_all_threads(struct modules *modules, uint64_t library, struct stopped_threads *threads)
{
    struct busy_code code = {span_of(modules->libc), malloc_code(modules->libc),
                             span_of(modules_at(modules, library))};
    return stop_outside(&code, modules, threads);
}

char *stop_all_threads_anywhere(struct modules *modules, struct stopped_threads *threads)
{
    return stop_outside(NULL, modules, threads);
}

static pid_t find_unfinishable_call(pid_t pid)
{
    pid_t *ids, found = 0;
    size_t count = proc_threads(pid, &ids);
    for (size_t i = 0; i < count && !found; i++) {
        struct thread_activity activity = thread_activity_read(ids[i]);
        found = is_in_unfinishable_call(&activity) ? ids[i] : 0;
    }
    free(ids);
    return found;
}

char *stop_all_threads_foresee(pid_t pid)
{
    uint64_t deadline_ns = monotonic_ns() + TRYING_NS;
    pid_t obstacle;
    while ((obstacle = find_unfinishable_call(pid)) && monotonic_ns() < deadline_ns)
        usleep(RETRY_US);
    return obstacle ? describe_obstacle(obstacle) : NULL;
}
