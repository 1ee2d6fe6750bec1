#include "tools/tracers/tracer.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/support/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The tracer that has not attached yet, or 0. */
static volatile sig_atomic_t starting_pid;

struct tracer_setup {
    struct command_line words;
    int orphan_signal;
    int out;
};

static void prepare_tracer(void *context)
{
    const struct tracer_setup *setup = context;
    /* A second SIGINT would kill the tracer as it prints, so the terminal's must not reach it. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, setup->orphan_signal);
    dup2(setup->out, STDOUT_FILENO);
    for (size_t i = 0; i < setup->words.variables; i++)
        putenv(setup->words.list[i]);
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

/* bpftrace cannot leave out the frames between a probe and the program. So the bundled scripts
 * put the site before a stack, and the stack is copied from that frame on. */
#define STACK_MAP "@stack_bytes["

/* Returns the site as a new string, or NULL if the line does not begin such a stack. */
static char *begin_stack(const struct tracer *tracer, char *line)
{
    char *comma = strrchr(line, ',');
    if (!text_starts_with(line, STACK_MAP) || comma == NULL || comma[strspn(comma, ", ")] != '\n' ||
        !(script_is(&tracer->script, "leaks.bt") || script_is(&tracer->script, "allocations.bt")))
        return NULL;
    *comma = '\0';
    fputs(STACK_MAP "\n", tracer->out);
    return addresses_function(tracer->addresses, line + strlen(STACK_MAP));
}

/* Returns whether the line is a frame that lies before the site. A stack without its site was
 * unwound wrongly, and the site alone takes its place. */
static bool is_before_site(const struct tracer *tracer, const char *line, const char *site)
{
    if (*line == ']') {
        fputs("    ", tracer->out);
        text_print(tracer->out, site);
        fputc('\n', tracer->out);
        return false;
    }
    line += strspn(line, " \t");
    char *frame = must_format("%.*s", (int)strcspn(line, "\n"), line);
    char *function = addresses_function(tracer->addresses, frame);
    bool is_before = strcmp(function, site) != 0;
    free(function);
    free(frame);
    return is_before;
}

static void copy_lines(const struct tracer *tracer)
{
    char *line = NULL, *site = NULL;
    size_t capacity = 0;
    /* bpftrace prints empty lines even for a map that has been cleared. */
    for (bool was_empty = false; getline(&line, &capacity, tracer->in) > 0;) {
        if (strncmp(line, READY_MAP ":", strlen(READY_MAP ":")) == 0)
            continue;
        if (site != NULL && is_before_site(tracer, line, site))
            continue;
        free(site);
        site = begin_stack(tracer, line);
        if (site == NULL && (*line != '\n' || !was_empty))
            copy_line(tracer, line);
        was_empty = *line == '\n';
    }
    free(site);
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

static void start(struct tracer *tracer, pid_t target, const struct probe_files *files)
{
    const struct dialect *dialect = tracer->dialect;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        cli_fatal("cannot start %s: %m", dialect->name);
    struct tracer_setup setup = {.orphan_signal = dialect->orphan_signal, .out = ends[1]};
    dialect->compose(tracer, target, files, &setup.words);
    char **arguments = setup.words.list + setup.words.variables;
    tracer->pid = process_start_async(dialect->name, arguments, prepare_tracer, &setup);
    if (tracer->pid < 0)
        cli_fatal("cannot start %s: %m", dialect->name);
    command_line_free(&setup.words);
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
        ready = strstr(line, READY_TEXT "\n");
        fwrite(line, 1, ready != NULL ? (size_t)(ready - line) : strlen(line), held);
    }
    fclose(held);
    fputs(before, tracer->folds ? stderr : tracer->out);
    bool is_ready = ready != NULL;
    free(before);
    free(line);
    return is_ready;
}

/* Whether the tracer, which has closed its output, ends well, as after a script's early exit(). */
static bool ends_well(const struct tracer *tracer)
{
    siginfo_t end;
    return waitid(P_PID, tracer->pid, &end, WEXITED | WNOWAIT) == 0 && end.si_code == CLD_EXITED &&
           end.si_status == 0;
}

void tracer_cancel_start(void)
{
    if (starting_pid != 0)
        kill(starting_pid, SIGTERM);
}

bool tracer_attach(struct tracer *tracer, pid_t target, const struct probe_files *files)
{
    start(tracer, target, files);
    starting_pid = tracer->pid;
    tracer->addresses = addresses_create(target);
    setlinebuf(tracer->out);
    bool attached = await_ready(tracer) || (tracer->dialect->may_end_unready && ends_well(tracer));
    starting_pid = 0;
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

bool tracer_finish(struct tracer *tracer)
{
    if (!tracer_has_ended(tracer, 0))
        tracer->dialect->ask_to_end(tracer);
    pthread_join(tracer->copier, NULL);
    return reap(tracer);
}
