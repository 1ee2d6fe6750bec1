/* Tells the recorder how the program's children ended. Once a parent has waited for its child, only
 * kernels from 6.15 on tell anybody else, and only those who hold a descriptor for that child.
 *
 * These run in signal handlers, and make no system call of their own.
 */
#include "runtime/loader/exports.h"
#include "runtime/producer/process.h"

#include <sys/resource.h>
#include <sys/wait.h>

#define EXPORTED __attribute__((visibility("default")))

static struct {
    __typeof__(wait) *wait;
    __typeof__(waitpid) *waitpid;
    __typeof__(wait3) *wait3;
    __typeof__(wait4) *wait4;
    __typeof__(waitid) *waitid;
} next;

/* Also called by whoever waits before the constructors have run. */
__attribute__((constructor(101))) static void find_next(void)
{
    if (next.waitid)
        return;
    bool entered = producer_enter();
    next.wait = exports_find_next("wait").address;
    next.waitpid = exports_find_next("waitpid").address;
    next.wait3 = exports_find_next("wait3").address;
    next.wait4 = exports_find_next("wait4").address;
    next.waitid = exports_find_next("waitid").address;
    if (entered)
        producer_leave();
}

/* Returns `pid`, which is what a wait returned. */
static pid_t report(pid_t pid, const int *status)
{
    if (pid > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)) && process_is_sending())
        child_ends_put(&memgc_process.channel->child_ends, pid, *status);
    return pid;
}

EXPORTED pid_t wait(int *stat_loc)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    find_next();
    return report(next.wait(status), status);
}

EXPORTED pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    find_next();
    return report(next.waitpid(pid, status, options), status);
}

EXPORTED pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    find_next();
    return report(next.wait3(status, options, usage), status);
}

EXPORTED pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    find_next();
    return report(next.wait4(pid, status, options, usage), status);
}

EXPORTED int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    siginfo_t own = {0}, *info = infop ? infop : &own;
    find_next();
    int result = next.waitid(idtype, id, info, options);
    if (result == 0 && info->si_code == CLD_EXITED)
        report(info->si_pid, &(int){W_EXITCODE(info->si_status, 0)});
    else if (result == 0 && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        report(info->si_pid, &info->si_status);
    return result;
}
