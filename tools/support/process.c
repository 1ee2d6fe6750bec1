/* posix_spawn() will not do: it leaves the program ignoring the signals that glibc reserves, does
 * not run a script that lacks its #! line, and runs no code of ours in the child. */
#include "tools/support/process.h"

#include "tools/support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* If the child cannot run the file, it writes errno to `report`, or prints it if that is -1. */
static pid_t spawn(const char *file, char **arguments, void (*prepare)(void *), void *context,
                   int report)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prepare(context);
    execvp(file, arguments);
    int error = errno;
    if (report < 0 || write(report, &error, sizeof error) < 0)
        cli_error("cannot run %s: %s", file, strerror(error));
    _exit(process_failure_status(error));
}

pid_t process_start(const char *file, char **arguments, void (*prepare)(void *), void *context)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = spawn(file, arguments, prepare, context, report[1]);
    int error = pid < 0 ? errno : 0;
    close(report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    errno = error;
    return error ? -1 : pid;
}

pid_t process_start_async(const char *file, char **arguments, void (*prepare)(void *),
                          void *context)
{
    return spawn(file, arguments, prepare, context, -1);
}

int process_exit_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int process_failure_status(int error)
{
    return error == ENOENT ? 127 : 126;
}

void process_close_all_but(const int *kept, size_t count)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
    }
    for (int from = STDERR_FILENO + 1;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= from && kept[i] < next)
                next = kept[i];
        if (next == INT_MAX) {
            closefrom(from);
            return;
        }
        if (from < next && close_range(from, next - 1, 0) != 0)
            while (from < next)
                close(from++);
        from = next + 1;
    }
}
