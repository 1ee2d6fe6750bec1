/* Tells the recorder how the program's children ended. Once a parent has waited for its child, only
 * kernels from 6.15 on tell anybody else, and only those who hold a descriptor for that child.
 *
 * These run in signal handlers, and make no system call of their own.
 */
#include "runtime/loader/exports.h"
#include "runtime/producer/process_state.h"

#include <sys/resource.h>
#include <sys/wait.h>

/* Returns `pid`, which is what a wait returned. */
static pid_t report(pid_t pid, const int *status)
{
    if (pid > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)) && process_is_sending())
        child_ends_put(&memgc_process.channel->child_ends, pid, *status);
    return pid;
}

EXPORT pid_t wait(int *stat_loc)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    return report(REAL(wait)(status), status);
}

EXPORT pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    return report(REAL(waitpid)(pid, status, options), status);
}

EXPORT pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    return report(REAL(wait3)(status, options, usage), status);
}

EXPORT pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    int own = 0, *status = stat_loc ? stat_loc : &own;
    return report(REAL(wait4)(pid, status, options, usage), status);
}

EXPORT int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    siginfo_t own = {0}, *info = infop ? infop : &own;
    int result = REAL(waitid)(idtype, id, info, options);
    if (result == 0 && info->si_code == CLD_EXITED)
        report(info->si_pid, &(int){W_EXITCODE(info->si_status, 0)});
    else if (result == 0 && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        report(info->si_pid, &info->si_status);
    return result;
}
