#include "tools/target/forked_copy.h"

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
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

char *forked_copy_prepare(struct forked_copy *copy, struct modules *modules)
{
    *copy = (struct forked_copy){
        .modules = modules,
        .clone = module_symbol(modules->libc, "clone"),
        .exit = module_symbol(modules->libc, "_exit"),
        .system_call = module_symbol(modules->libc, "syscall"),
    };
    if (!caller_prepare(&copy->caller, modules) || !copy->clone || !copy->exit ||
        !copy->system_call) {
        copy->caller = (struct caller){0};
        return must_strdup("a fork needs a program that loads glibc");
    }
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

/* bash runs a script's trap for any child that ends. It exports its table of traps, and other
 * shells do not. */
static bool is_bash_with_no_child_trap(pid_t pid)
{
    struct modules *modules = modules_open(pid);
    uint64_t traps = modules ? module_symbol(modules->program, "trap_list") : 0, trap;
    modules_close(modules);
    return traps && proc_read(pid, traps + SIGCHLD * sizeof trap, &trap, sizeof trap) && !trap;
}

/* These reap whatever child ends, and think nothing of it. Any other parent might take the copy for
 * a worker of its own that has crashed. */
static bool reaps_any_child(pid_t pid)
{
    static const char *const reapers[] = {
        "memgc",     "systemd",   "init",  "tini",         "docker-init",
        "dumb-init", "catatonit", "runsv", "s6-supervise",
    };
    /* A script has its own name, and the link of another user's process cannot be read. */
    char *program = proc_link(pid, "exe") ?: proc_text(pid, "comm");
    if (!program)
        return false;
    char *name = basename(program);
    name[strcspn(name, " \n")] = '\0';
    bool reaps = strcmp(name, "bash") == 0 && is_bash_with_no_child_trap(pid);
    for (size_t i = 0; i < LENGTH_OF(reapers); i++)
        reaps |= strcmp(name, reapers[i]) == 0;
    free(program);
    return reaps;
}

static bool is_first_of_namespace(pid_t thread)
{
    char *status = proc_text(thread, "status");
    const char *ids = proc_field(status, "NStgid");
    size_t length = strcspn(ids, "\n");
    bool is_first = length > 0 && strncmp(ids + length - 2, "\t1", 2) == 0;
    free(status);
    return is_first;
}

char *forked_copy_obstacle(pid_t thread)
{
    if (is_first_of_namespace(thread))
        return must_strdup(
            "it is the first process of its namespace, so a fork would be its child");
    if (proc_namespace(thread, "pid_for_children") != proc_namespace(thread, "pid"))
        return must_strdup("its children go to another pid namespace, which a fork would disturb");
    pid_t parent = (pid_t)proc_status_number(thread, "PPid");
    if (!reaps_any_child(parent))
        return must_format("its parent, process %d, might take a fork for a child of its own",
                           parent);
    return NULL;
}

static char *find_caller(struct forked_copy *copy, const struct stopped_threads *threads,
                         const struct stopped_thread **caller)
{
    const struct stopped_thread *found = NULL;
    for (size_t i = 0; i < threads->count && !found; i++)
        if (thread_has_stack_room(copy->modules, &threads->items[i]))
            found = &threads->items[i];
    if (!found)
        return must_strdup("no thread is on a stack that is known to have room for a call");
    if (!make_fork_safe(copy, found->id))
        return must_strdup("it has a seccomp filter that might kill it for a system call of "
                           "memgc's, and memgc lacks the privilege to suspend that");
    *caller = found;
    return NULL;
}

/* The one child of a thread that we trace, apart from the program; or 0. */
static pid_t find_traced_child(pid_t thread, pid_t program)
{
    char *name = must_format("task/%d/children", thread), *list = proc_text(thread, name);
    pid_t found = 0, child;
    for (char *at = list; list && !found && (child = (pid_t)strtol(at, &at, 10)) > 0;)
        if (child != program && proc_status_number(child, "TracerPid") == gettid())
            found = child;
    free(list);
    free(name);
    return found;
}

/* The pid that clone() has returned may be of another namespace. */
static pid_t find_sibling(pid_t thread, pid_t inner)
{
    if (proc_namespace(thread, "pid") == proc_namespace(getpid(), "pid"))
        return inner;
    pid_t *parents, found = 0, program = (pid_t)proc_status_number(thread, "Tgid");
    size_t count = proc_threads((pid_t)proc_status_number(thread, "PPid"), &parents);
    for (size_t i = 0; i < count && !found; i++)
        found = find_traced_child(parents[i], program);
    free(parents);
    return found;
}

/* Returns 0 or -errno. The copy is traced from its birth, and if it ever ran would only call
 * _exit(). It shares the table of descriptors, so that none gains a reference. */
static int clone_from(struct forked_copy *copy, const struct stopped_thread *caller)
{
    char stack[64] = ""; /* clone() writes to its top; the rest grows in the copy's memory alone */
    struct remote_call call = {
        copy->clone,
        .arguments = {copy->exit, sizeof stack, CLONE_PARENT | CLONE_FILES | CLONE_PTRACE},
        .data = stack, .data_bytes = sizeof stack, .data_argument = 1};
    int error = remote_call_make(&copy->caller, caller, &call);
    pid_t inner = (pid_t)call.result;
    if (error || inner < 0)
        return error ? error : -call.error;
    copy->thread = (struct stopped_thread){.id = find_sibling(caller->id, inner)};
    error = copy->thread.id ? thread_halt(&copy->thread) : -ESRCH;
    if (!error &&
        ptrace(PTRACE_SETOPTIONS, copy->thread.id, 0L, copy->options | PTRACE_O_EXITKILL) != 0)
        error = -errno;
    return error;
}

/* It looks as large as the program, and should go first if memory runs out. */
static void raise_oom_score(pid_t pid)
{
    int score = proc_open(pid, "oom_score_adj", O_WRONLY);
    if (score >= 0) {
        dprintf(score, "1000");
        close(score);
    }
}

char *forked_copy_make(struct forked_copy *copy, const struct stopped_threads *threads)
{
    const struct stopped_thread *caller = NULL;
    char *problem = find_caller(copy, threads, &caller);
    if (!caller || (problem = forked_copy_obstacle(caller->id)))
        return problem;
    long error = clone_from(copy, caller);
    /* Before the program goes on: after its exec() or exit(), the table would be the copy's. */
    if (!error)
        error = system_call(copy, &copy->thread, SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_UNSHARE);
    if (error) {
        forked_copy_destroy(copy);
        return must_format("it cannot fork: %s", strerror((int)-error));
    }
    raise_oom_score(copy->thread.id);
    return NULL;
}

bool forked_copy_call(struct forked_copy *copy, const struct stopped_thread *thread,
                      struct remote_call *call)
{
    return copy->caller.stub && thread_has_stack_room(copy->modules, thread) &&
           make_fork_safe(copy, thread->id) && remote_call_make(&copy->caller, thread, call) == 0;
}

bool forked_copy_unmap(const struct forked_copy *copy, struct span span)
{
    return system_call(copy, &copy->thread, SYS_munmap, span.start, span.end - span.start, 0) == 0;
}

void forked_copy_destroy(struct forked_copy *copy)
{
    pid_t pid = copy->thread.id;
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        for (int status; waitpid(pid, &status, __WALL) > 0 && WIFSTOPPED(status);)
            ;
    copy->thread.id = 0;
}
