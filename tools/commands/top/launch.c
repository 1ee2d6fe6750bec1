/* A command that runs under `memgc record`, with its traces in a folder of their own. */
#include "tools/commands/top/top.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Bounds the disk that a long run takes. */
#define TRACE_LIMIT "256M"

enum { GRACE_MS = 5000, POLL_MS = 20 };

static void prepare_recorder(void *context)
{
    int output = *(int *)context;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (output == -1)
        return;
    setsid();
    if (isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    if (isatty(STDERR_FILENO))
        dup2(output, STDERR_FILENO);
}

static pid_t start_recorder(const char *folder, char **command, bool attaches, const char *rate,
                            int output)
{
    size_t length = 0;
    while (command[length] != NULL)
        length++;
    char *trace = must_format("%s/trace", folder);
    const char *start[] = {"memgc",      "record",    "-o",     trace,
                           "--max-size", TRACE_LIMIT, "--rate", rate};
    size_t count = LENGTH_OF(start) - (rate == NULL ? 2 : 0);

    char **arguments = must_alloc(count + 1 + length + 1, sizeof *arguments);
    memcpy(arguments, start, count * sizeof *arguments);
    if (!attaches)
        arguments[count++] = "--";
    memcpy(arguments + count, command, length * sizeof *arguments);
    pid_t pid = process_start("/proc/self/exe", arguments, prepare_recorder, &output);
    if (pid < 0)
        cli_fatal("cannot run memgc record: %m");
    free(arguments);
    free(trace);
    return pid;
}

void launch_start(struct top_launch *launch, char **command, const char *rate, int output)
{
    const char *parent = getenv("TMPDIR");
    parent = parent != NULL && *parent != '\0' ? parent : "/tmp";
    char *folder = must_format("%s/memgc-top.XXXXXX", parent);
    if (mkdtemp(folder) == NULL)
        cli_fatal("cannot make a folder in %s: %m", parent);

    pid_t pid = start_recorder(folder, command, launch->attaches, rate, output);
    *launch = (struct top_launch){
        .folder = folder, .pid = pid, .attaches = launch->attaches, .is_apart = output != -1};
}

bool launch_poll(struct top_launch *launch)
{
    int status;
    if (!launch->has_ended && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->has_ended = true;
        launch->status = process_exit_status(status);
    }
    return launch->has_ended;
}

static void end_command(struct top_launch *launch)
{
    kill(launch->pid, SIGTERM);
    for (int waited_ms = 0; waited_ms < GRACE_MS && !launch_poll(launch); waited_ms += POLL_MS)
        poll(NULL, 0, POLL_MS);
    if (!launch->has_ended) {
        kill(launch->is_apart ? -launch->pid : launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
    } else if (launch->is_apart) {
        /* No terminal will ever hang up on the children that it leaves. */
        kill(-launch->pid, SIGHUP);
    }
}

void launch_finish(struct top_launch *launch)
{
    if (!launch_poll(launch))
        end_command(launch);

    DIR *folder = opendir(launch->folder);
    if (folder != NULL) {
        for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
    }
    rmdir(launch->folder);
    free(launch->folder);
}
