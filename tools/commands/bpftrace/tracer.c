#include "tools/commands/bpftrace/tracer.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/support/text.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Once asked to end, bpftrace waits for 100 ms in which nothing wakes it. ask_to_end() wakes it,
 * so it must do that less often. */
enum { NUDGE_MS = 500, IDLE_POLL_MS = 10, IDLE_POLLS = 200 };

/* bpftrace reads no event until every probe is attached, so a line that a probe prints is proof of
 * that. It must be a line of ours: bpftrace prints warnings before it attaches, on the same stream.
 */
#define READY_LINE "memgc: the probes are attached\n"
#define READY_MAP "@memgc_ready"
static const char ready_probe[] = "interval:ms:20 /!" READY_MAP "/ { " READY_MAP " = 1; "
                                  "printf(\"memgc: the probes are attached\\n\"); }";

static void prepare_bpftrace(void *out)
{
    /* A second SIGINT would kill bpftrace as it prints, so the terminal's must not reach it. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(*(int *)out, STDOUT_FILENO);
}

/* An address stands alone as a frame, or is the key of a map. */
static void copy_line(const struct tracer *tracer, char *line)
{
    char *start = line + (*line == '@' ? strcspn(line, "[") : 0);
    start += strspn(start, "[ ");
    char *end = start;
    uint64_t address = addresses_parse(start, &end);
    bool is_bare = address != 0 && (*end == '\n' || *end == ']');
    const char *name = is_bare ? addresses_name(tracer->addresses, address) : NULL;
    if (name != NULL) {
        fwrite(line, 1, start - line, tracer->out);
        text_print(tracer->out, name);
    }
    fputs(name != NULL ? end : line, tracer->out);
}

static void copy_lines(const struct tracer *tracer)
{
    char *line = NULL;
    size_t capacity = 0;
    /* bpftrace prints empty lines even for a map that has been cleared. */
    for (bool was_empty = false; getline(&line, &capacity, tracer->in) > 0;) {
        if (strncmp(line, READY_MAP ":", strlen(READY_MAP ":")) == 0)
            continue;
        if (*line != '\n' || !was_empty)
            copy_line(tracer, line);
        was_empty = *line == '\n';
    }
    free(line);
}

static void *copy_output(void *argument)
{
    struct tracer *tracer = argument;
    if (tracer->folds)
        fold_copy(tracer->in, tracer->out, tracer->addresses);
    else
        copy_lines(tracer);
    return NULL;
}

static bool reap(struct tracer *tracer)
{
    int status;
    fclose(tracer->in);
    addresses_destroy(tracer->addresses);
    return waitpid(tracer->pid, &status, 0) > 0 && status == 0;
}

/* The script's text and then our probe, as a new string. */
static char *read_program(const char *script)
{
    FILE *file = fopen(script, "re");
    char *text = NULL;
    size_t capacity = 0;
    if (file == NULL || (getdelim(&text, &capacity, '\0', file) < 0 && ferror(file)))
        cli_fatal("%s: %m", script);
    char *program = must_format("%s\n%s\n", ftell(file) != 0 ? text : "", ready_probe);
    fclose(file);
    free(text);
    return program;
}

static void start_bpftrace(struct tracer *tracer, pid_t target)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        cli_fatal("cannot start bpftrace: %m");
    char *pid = must_format("%d", target), *program = read_program(tracer->script);
    char *script = must_strdup(tracer->script);
    /* The warnings of newer versions go among the results, and run to pages about system headers.
     */
    const char *arguments[] = {
        "bpftrace", "-q", "--no-warnings", "-B", "line",           "-I", dirname(script), "-p",
        pid,        "-e", program,         "--", tracer->argument, NULL};
    tracer->pid = process_start_async("bpftrace", (char **)arguments, prepare_bpftrace, &ends[1]);
    if (tracer->pid < 0)
        cli_fatal("cannot start bpftrace: %m");
    free(script);
    free(program);
    free(pid);
    close(ends[1]);
    tracer->in = must(fdopen(ends[0], "r"));
}

/* Copies what comes before our line, such as the script's heading, but only once that line has
 * come: whoever sees the heading may take it that tracing has begun. Returns false if it never
 * comes. */
static bool await_ready(const struct tracer *tracer)
{
    char *line = NULL, *before = NULL, *ready = NULL;
    size_t capacity = 0, before_bytes;
    FILE *held = must(open_memstream(&before, &before_bytes));
    while (ready == NULL && getline(&line, &capacity, tracer->in) > 0) {
        ready = strstr(line, READY_LINE);
        fwrite(line, 1, ready != NULL ? (size_t)(ready - line) : strlen(line), held);
    }
    fclose(held);
    fputs(before, tracer->folds ? stderr : tracer->out);
    bool is_ready = ready != NULL;
    free(before);
    free(line);
    return is_ready;
}

/* Whether bpftrace, which has closed its output, ends well, as after a script's early exit(). */
static bool ends_well(const struct tracer *tracer)
{
    siginfo_t end;
    return waitid(P_PID, tracer->pid, &end, WEXITED | WNOWAIT) == 0 && end.si_code == CLD_EXITED &&
           end.si_status == 0;
}

bool tracer_attach(struct tracer *tracer, pid_t target)
{
    start_bpftrace(tracer, target);
    tracer->addresses = addresses_create(target);
    setlinebuf(tracer->out);
    bool attached = await_ready(tracer) || ends_well(tracer);
    if (!attached)
        reap(tracer);
    else if (pthread_create(&tracer->copier, NULL, copy_output, tracer) != 0)
        cli_fatal("cannot start a thread");
    return attached;
}

bool tracer_has_ended(const struct tracer *tracer, int timeout_ms)
{
    struct pollfd hang_up = {.fd = fileno(tracer->in)};
    return poll(&hang_up, 1, timeout_ms) > 0;
}

static bool is_asleep(pid_t pid)
{
    char state = '?';
    char *path = must_format("/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    free(path);
    if (file == NULL)
        return false;
    bool asleep = fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && state == 'S';
    fclose(file);
    return asleep;
}

/* bpftrace 0.17 takes a signal well only while it waits for events. If it is reading some, it drops
 * them. If it is between two waits, it does not notice until another is interrupted, and stopping
 * and continuing it does that with no other effect. */
static void ask_to_end(const struct tracer *tracer)
{
    for (int polls = 0; polls < IDLE_POLLS; polls++) {
        if (tracer_has_ended(tracer, IDLE_POLL_MS) || is_asleep(tracer->pid))
            break;
    }
    kill(tracer->pid, SIGTERM);
    while (!tracer_has_ended(tracer, NUDGE_MS)) {
        siginfo_t stop;
        kill(tracer->pid, SIGSTOP);
        waitid(P_PID, tracer->pid, &stop, WSTOPPED | WEXITED | WNOWAIT);
        kill(tracer->pid, SIGCONT);
    }
}

bool tracer_finish(struct tracer *tracer)
{
    if (!tracer_has_ended(tracer, 0))
        ask_to_end(tracer);
    pthread_join(tracer->copier, NULL);
    return reap(tracer);
}
