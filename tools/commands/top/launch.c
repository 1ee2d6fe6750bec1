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
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Bounds the disk that a long run takes. */
#define TRACE_LIMIT "256M"

enum { GRACE_MS = 5000, POLL_MS = 20 };

struct trace {
    char *path;
    off_t bytes;
    bool is_recorded;
};

struct traces {
    struct trace *items; /* by name */
    int count;
    bool any_recorded;
};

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

static pid_t start_recorder(const char *folder, char **command, const char *rate, int output)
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
    arguments[count] = "--";
    memcpy(arguments + count + 1, command, length * sizeof *arguments);
    pid_t pid = process_start("/proc/self/exe", arguments, prepare_recorder, &output);
    if (pid < 0)
        cli_fatal("cannot run memgc record: %m");
    free(arguments);
    free(trace);
    return pid;
}

void launch_start(struct launch *launch, char **command, const char *rate, int output)
{
    const char *parent = getenv("TMPDIR");
    parent = parent != NULL && *parent != '\0' ? parent : "/tmp";
    char *folder = must_format("%s/memgc-top.XXXXXX", parent);
    if (mkdtemp(folder) == NULL)
        cli_fatal("cannot make a folder in %s: %m", parent);

    pid_t pid = start_recorder(folder, command, rate, output);
    *launch = (struct launch){.folder = folder, .pid = pid, .is_apart = output != -1};
}

bool launch_poll(struct launch *launch)
{
    int status;
    if (!launch->has_ended && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->has_ended = true;
        launch->status = process_exit_status(status);
    }
    return launch->has_ended;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static struct traces list_traces(const struct launch *launch)
{
    struct dirent **names;
    int count = scandir(launch->folder, &names, is_visible, versionsort);
    if (count < 0)
        return (struct traces){0};

    struct traces traces = {must_alloc(count, sizeof *traces.items), count, false};
    for (int i = 0; i < count; i++) {
        char *path = must_format("%s/%s", launch->folder, names[i]->d_name);
        struct stat status;
        off_t bytes = stat(path, &status) == 0 ? status.st_size : 0;
        traces.items[i] = (struct trace){path, bytes, trace_is_being_recorded(path)};
        traces.any_recorded |= traces.items[i].is_recorded;
        free(names[i]);
    }
    free(names);
    return traces;
}

/* Frees the list, and returns the path of `choice`, unless that is `current`. */
static char *choose(struct traces *traces, const struct trace *choice, const char *current)
{
    bool changes = choice != NULL && (current == NULL || strcmp(choice->path, current) != 0);
    char *path = changes ? must_strdup(choice->path) : NULL;
    for (int i = 0; i < traces->count; i++)
        free(traces->items[i].path);
    free(traces->items);
    return path;
}

static bool is_candidate(const struct traces *traces, const struct trace *trace)
{
    return trace->bytes > 0 && (trace->is_recorded || !traces->any_recorded);
}

char *launch_busiest_trace(const struct launch *launch, const char *current)
{
    struct traces traces = list_traces(launch);
    const struct trace *best = NULL;
    off_t best_score = 0;
    for (int i = 0; i < traces.count; i++) {
        const struct trace *trace = &traces.items[i];
        /* The one on view counts double while it runs, so the view does not flit between equals. */
        bool on_view = current != NULL && strcmp(trace->path, current) == 0;
        off_t score = trace->bytes * (on_view && trace->is_recorded ? 2 : 1);
        if (is_candidate(&traces, trace) && score > best_score) {
            best = trace;
            best_score = score;
        }
    }
    return choose(&traces, best, current);
}

char *launch_next_trace(const struct launch *launch, const char *current)
{
    struct traces traces = list_traces(launch);
    const struct trace *first = NULL, *next = NULL;
    for (int i = traces.count - 1; i >= 0; i--) {
        if (!is_candidate(&traces, &traces.items[i]))
            continue;
        first = &traces.items[i];
        if (current != NULL && strverscmp(first->path, current) > 0)
            next = first;
    }
    return choose(&traces, next != NULL ? next : first, current);
}

static void end_command(struct launch *launch)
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

void launch_finish(struct launch *launch)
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
