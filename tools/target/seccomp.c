/* A filter may kill for a call, so no call is tried in the process. Its filters are read, and run
 * here. */
#include "tools/target/seccomp.h"

#include "base/seccomp_filter.h"
#include "tools/support/memory.h"
#include "tools/target/modules.h"
#include "tools/target/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
#define CALL(name, ...) {#name, false, SYS_##name, {__VA_ARGS__}}
#define CPU_CALL(name) {#name, true, SYS_##name, {0}}
/* clang-format on */

static const struct needed_call {
    const char *name;
    bool is_for_cpu;
    int number;
    uint64_t arguments[SECCOMP_FILTER_ARGUMENTS];
} calls[] = {
    CALL(openat, (uint32_t)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),
    CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
    CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS),
    CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED),
    CALL(mprotect, 0, 4096, PROT_READ | PROT_WRITE),
    CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK),
    CALL(prctl, PR_GET_NAME),
    CALL(madvise, 0, 4096, MADV_WIPEONFORK),
    CALL(brk, 0),
    CALL(clock_gettime, 0),
    CALL(close, 3),
    CALL(connect, 3),
    CALL(fstat, 3),
    CALL(futex, 0),
    CALL(getpid, 0),
    CALL(gettid, 0),
    CALL(memfd_create, 0, MFD_CLOEXEC),
    CALL(mremap, 0),
    CALL(munlock, 0),
    CALL(munmap, 0),
    CALL(newfstatat, 3),
    CALL(ppoll, 0),
    CALL(read, 3),
    CALL(readlinkat, 0),
    CALL(recvmsg, 3),
    CALL(restart_syscall, 0),
    CALL(rt_sigaction, 0),
    CALL(rt_sigprocmask, 0),
    CALL(rt_sigreturn, 0),
    CALL(sendto, 3),
    CPU_CALL(getdents64),
    CPU_CALL(rt_sigpending),
    CPU_CALL(timer_create),
    CPU_CALL(timer_delete),
    CPU_CALL(timer_settime),
};

static bool allows(const struct sock_fprog *filter, const struct needed_call *call)
{
    uint32_t action = seccomp_filter_action(filter, call->number, call->arguments);
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

static bool is_needed(const struct needed_call *call, pid_t id, bool samples_cpu)
{
    if (call->number == SYS_munlock)
        return proc_status_number(id, "VmLck") > 0;
    return samples_cpu || !call->is_for_cpu;
}

/* Sets *call to the first needed call of the list that a filter of the stopped thread forbids. */
static enum seccomp_verdict check_filters(pid_t id, const struct needed_call *list, size_t count,
                                          bool samples_cpu, const char **call)
{
    struct sock_filter *program = must_alloc(BPF_MAXINSNS, sizeof *program);
    long index = 0, length;
    for (; !*call && (length = ptrace(PTRACE_SECCOMP_GET_FILTER, id, index, program)) > 0; index++)
        for (size_t i = 0; i < count && !*call; i++)
            if (!allows(&(struct sock_fprog){length, program}, &list[i]) &&
                is_needed(&list[i], id, samples_cpu))
                *call = list[i].name;
    free(program);
    return *call ? FILTERS_FORBID : index == 0 ? FILTERS_UNREADABLE : FILTERS_ALLOW;
}

static enum seccomp_verdict check_thread(pid_t id, bool samples_cpu, const char **call)
{
    struct stopped_thread thread;
    struct modules *modules = modules_open(id);
    int error = modules ? thread_stop_shielded(modules, id, &thread) : -ESRCH;
    modules_close(modules);
    if (error)
        return FILTERS_UNREADABLE;
    enum seccomp_verdict verdict = check_filters(id, calls, LENGTH_OF(calls), samples_cpu, call);
    thread_release(&thread);
    return verdict;
}

/* -1 for the strict mode. */
static long count_filters(pid_t id)
{
    char *status = proc_text(id, "status");
    long mode = strtol(proc_field(status, "Seccomp"), NULL, 10);
    long count = strtol(proc_field(status, "Seccomp_filters"), NULL, 10);
    free(status);
    return mode == SECCOMP_MODE_STRICT ? -1 : mode == SECCOMP_MODE_FILTER && count == 0 ? 1 : count;
}

/* A process under filters cannot read any. As many as our own are taken to be the same ones, those
 * of a container that we share, under which memgc itself makes its calls. */
bool seccomp_has_our_filters(pid_t thread)
{
    return count_filters(thread) == count_filters(getpid());
}

bool seccomp_is_knowable(pid_t thread)
{
    if (seccomp_has_our_filters(thread))
        return true;
    char *status = proc_text(getpid(), "status");
    bool is_admin = strtoull(proc_field(status, "CapEff"), NULL, 16) >> CAP_SYS_ADMIN & 1;
    free(status);
    return is_admin && count_filters(getpid()) == 0;
}

bool seccomp_allows_ppoll(pid_t thread)
{
    static const struct needed_call wait = CALL(ppoll, 0, 1);
    return seccomp_has_our_filters(thread) ||
           check_filters(thread, &wait, 1, false, &(const char *){NULL}) == FILTERS_ALLOW;
}

enum seccomp_verdict seccomp_check(pid_t pid, bool samples_cpu, const char **call)
{
    long checked = 0; /* threads with as many filters as a checked one are taken to be like it */
    enum seccomp_verdict verdict = FILTERS_ALLOW;
    pid_t *ids;
    size_t count = proc_threads(pid, &ids);
    *call = NULL;
    for (size_t i = 0; i < count && verdict == FILTERS_ALLOW; i++) {
        long filters = count_filters(ids[i]);
        if (filters < 0) {
            *call = calls[0].name;
            verdict = FILTERS_FORBID;
        } else if (filters > 0 && filters != checked && !seccomp_has_our_filters(ids[i])) {
            verdict = check_thread(ids[i], samples_cpu, call);
            checked = filters;
        }
    }
    free(ids);
    return verdict;
}
