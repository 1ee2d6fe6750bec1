#include "tools/target/forked_copy.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/safe_point.h"
#include "tools/target/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

char *forked_copy_prepare(struct forked_copy *copy, struct modules *modules, uint64_t stack)
{
    *copy = (struct forked_copy){
        .program = modules->pid,
        .modules = modules,
        .stack = stack,
        .clone = module_symbol(modules->libc, "clone"),
        .exit = module_symbol(modules->libc, "_exit"),
        .system_call = module_symbol(modules->libc, "syscall"),
    };
    if (!caller_prepare(&copy->caller, modules) || !copy->clone || !copy->exit ||
        !copy->system_call)
        return must_strdup("snapshots need a program on glibc and x86-64");
    /* A call clears the pointer to dlerror()'s block while it runs. A copy that was forked then
     * would show that block as lost. */
    copy->caller.dlerror_offset = 0;
    return NULL;
}

/* Our own seccomp filters allow a fork, since this process came from one. Any other filter might
 * kill the program for it, and must be suspended, which takes CAP_SYS_ADMIN. */
static bool make_fork_safe(struct forked_copy *copy, pid_t id)
{
    copy->options = PTRACE_O_TRACESYSGOOD;
    if (seccomp_has_our_filters(id))
        return true;
    copy->options |= PTRACE_O_SUSPEND_SECCOMP;
    return ptrace(PTRACE_SETOPTIONS, id, 0L, copy->options) == 0;
}

static long system_call(const struct forked_copy *copy, const struct stopped_thread *thread,
                        long number, uint64_t first, uint64_t second, uint64_t third)
{
    struct remote_call call = {copy->system_call, .arguments = {number, first, second, third}};
    int error = remote_call_make(&copy->caller, thread, &call);
    return error ? error : (long)call.result < 0 ? -call.error : (long)call.result;
}

static bool adopts_orphans(const struct forked_copy *copy, const struct stopped_thread *thread)
{
    int is_reaper = 1;
    uint64_t place = copy->stack - sizeof is_reaper;
    if (system_call(copy, thread, SYS_prctl, PR_GET_CHILD_SUBREAPER, place, 0) == 0)
        proc_read(thread->id, place, &is_reaper, sizeof is_reaper);
    return is_reaper || system_call(copy, thread, SYS_getpid, 0, 0, 0) == 1;
}

/* The pid that clone() has returned may be of another namespace. */
static pid_t find_child(pid_t parent, pid_t inner)
{
    if (proc_namespace(parent, "pid") == proc_namespace(getpid(), "pid"))
        return inner;
    char *name = must_format("task/%d/children", parent), *list = proc_text(parent, name);
    pid_t found = 0, child;
    for (char *at = list; list && !found && (child = (pid_t)strtol(at, &at, 10)) > 0;)
        if (proc_status_number(child, "TracerPid") == gettid())
            found = child;
    free(list);
    free(name);
    return found;
}

/* Returns the child's pid as its parent sees it, or -errno. The child is traced from its birth, and
 * if it ever ran would only call _exit(). */
static pid_t clone_from(const struct forked_copy *copy, const struct stopped_thread *parent,
                        uint64_t flags, struct stopped_thread *child)
{
    struct remote_call call = {
        copy->clone, .arguments = {copy->exit, copy->stack, flags | CLONE_FILES | CLONE_PTRACE}};
    int error = remote_call_make(&copy->caller, parent, &call);
    pid_t inner = (pid_t)call.result;
    if (error || inner < 0)
        return error ? error : -call.error;
    *child = (struct stopped_thread){.id = find_child(parent->id, inner)};
    error = child->id ? thread_halt(child) : -ESRCH;
    if (!error && ptrace(PTRACE_SETOPTIONS, child->id, 0L, copy->options | PTRACE_O_EXITKILL) != 0)
        error = -errno;
    return error ? error : inner;
}

static void end_child(struct stopped_thread *child)
{
    if (child->id > 0 && kill(child->id, SIGKILL) == 0)
        for (int status; waitpid(child->id, &status, __WALL) > 0 && WIFSTOPPED(status);)
            ;
    child->id = 0;
}

static void reap(const struct forked_copy *copy, const struct stopped_thread *parent, pid_t inner)
{
    system_call(copy, parent, SYS_wait4, inner, 0, __WALL | WNOHANG);
}

static pid_t fork_by_intermediate(struct forked_copy *copy, const struct stopped_thread *parent)
{
    struct stopped_thread intermediate = {0};
    pid_t inner = clone_from(copy, parent, CLONE_VM, &intermediate), result = inner;
    if (inner > 0)
        result = clone_from(copy, &intermediate, 0, &copy->thread);
    end_child(&intermediate);
    if (inner > 0)
        reap(copy, parent, inner);
    return result;
}

char *forked_copy_make(struct forked_copy *copy, const struct stopped_threads *threads)
{
    const struct stopped_thread *parent = NULL;
    for (size_t i = 0; i < threads->count && !parent; i++)
        if (thread_has_stack_room(copy->modules, &threads->items[i]))
            parent = &threads->items[i];
    if (!parent)
        return must_strdup("no thread is on a stack that is known to have room for a fork");
    if (proc_namespace(parent->id, "pid_for_children") != proc_namespace(parent->id, "pid"))
        return must_strdup("its children go to another pid namespace, which a fork would disturb");
    if (!make_fork_safe(copy, parent->id))
        return must_strdup(
            "it has a seccomp filter that might kill it for a fork, and the recorder "
            "lacks the privilege to suspend that");

    pid_t result = adopts_orphans(copy, parent)
                       ? copy->unreaped = clone_from(copy, parent, 0, &copy->thread)
                       : fork_by_intermediate(copy, parent);
    return result > 0 ? NULL : must_format("it cannot fork: %s", strerror(-result));
}

void forked_copy_isolate(struct forked_copy *copy)
{
    /* It shares the program's descriptors, and would keep them open after the program's exit. */
    system_call(copy, &copy->thread, SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_UNSHARE);
    /* It looks as large as the program, and should go first if memory runs out. */
    int score = proc_open(copy->thread.id, "oom_score_adj", O_WRONLY);
    if (score >= 0) {
        dprintf(score, "1000");
        close(score);
    }
}

void forked_copy_destroy(struct forked_copy *copy)
{
    end_child(&copy->thread);
    struct modules *modules = copy->unreaped > 0 ? modules_open(copy->program) : NULL;
    /* It may have become another program meanwhile. */
    struct forked_copy now;
    char *problem = modules ? forked_copy_prepare(&now, modules, 0) : NULL;
    struct stopped_thread parent;
    if (modules && !problem && safe_point_stop(modules, NS_PER_SECOND, &parent) == 0) {
        if (make_fork_safe(&now, parent.id))
            reap(&now, &parent, copy->unreaped);
        thread_release(&parent);
    }
    free(problem);
    modules_close(modules);
    copy->unreaped = 0;
}
