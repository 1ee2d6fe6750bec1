#include "tools/tracers/session.h"

#include "tools/attach/attachment.h"
#include "tools/recorder/job.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/tracers/tracee.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

enum { OPTION_THRESHOLD = OPTION_SHARED, OPTION_INTERVAL };

/* How often the process is searched for files that it has opened since. */
enum { SURVEY_MS = 250 };

const struct cli_option session_options[] = {
    {"pid", 'p', "PID", "trace a running process, until it ends or Ctrl-C"},
    {"output", 'o', "FILE", "write the script's output to FILE"},
    {"threshold", OPTION_THRESHOLD, "TIME", "the least pause that slow-pauses shows (default 1ms)"},
    {"interval", OPTION_INTERVAL, "TIME", "the time between the tables of leaks (default 10s)"},
    {0},
};

static volatile sig_atomic_t interrupted;
static volatile sig_atomic_t command_pid;

/* A signal from the terminal is not passed on: the command has had it too. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    interrupted = true;
    tracer_cancel_start();
    if (command_pid != 0 && info->si_code != SI_KERNEL)
        kill(command_pid, number);
    errno = saved_errno;
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

static void note_failure(struct session *session)
{
    cli_error("%s failed; 'memgc doctor' may say why", session->tracer.dialect->name);
    session->status = EXIT_FAILURE;
}

/* A tracer that cannot get at a file says nothing useful, or sees nothing. So it is not tried. */
static bool files_are_usable(const struct session *session)
{
    const struct dialect *dialect = session->tracer.dialect;
    for (size_t i = 0; i < session->files.count; i++) {
        const struct probe_file *file = &session->files.files[i];
        const char *problem = NULL;
        if (!file->has_probes && !(i == 0 && dialect->opens_executable))
            continue;
        if (file->is_deleted)
            problem = "it has been replaced or deleted since the process opened it, and probes are "
                      "found by the file's name; restart the process, or use 'memgc record --pid'";
        else if (session->tracer.script.needs_deaths && file->has_samples && !file->has_deaths)
            problem = "it is from a release of memgc that reports no deaths; link it again";
        else
            problem = dialect->path_problem(file, i == 0);
        if (problem != NULL) {
            cli_error("%s cannot trace %s: %s", dialect->name, file->path, problem);
            return false;
        }
    }
    return true;
}

static void stop_tracer(struct session *session)
{
    if (session->traced_count != 0 && !tracer_finish(&session->tracer))
        note_failure(session);
    session->traced_count = 0;
}

static bool start_tracer(struct session *session, pid_t pid)
{
    stop_tracer(session);
    bool is_usable = files_are_usable(session);
    if (is_usable && tracer_attach(&session->tracer, pid, &session->files))
        session->traced_count = session->files.probed_count;
    else if (is_usable && !interrupted)
        note_failure(session);
    else
        session->status = EXIT_FAILURE;
    return session->traced_count != 0;
}

/* Programs that are run only to run another. Their own allocations are of no interest. */
static bool is_launcher(const struct probe_files *files)
{
    static const char *const names[] = {"bash",    "chrt",   "dash",    "env",     "ionice",
                                        "nice",    "nohup",  "numactl", "prlimit", "setarch",
                                        "setpriv", "setsid", "sh",      "stdbuf",  "taskset"};
    for (size_t i = 0; files->count > 0 && i < LENGTH_OF(names); i++) {
        if (strcmp(basename(files->files[0].path), names[i]) == 0)
            return true;
    }
    return false;
}

static bool has_new_probes(const struct session *session)
{
    return session->status == EXIT_SUCCESS && !interrupted &&
           session->files.probed_count != session->traced_count &&
           probe_files_serve(&session->files, &session->tracer.script);
}

static void follow_late_runtime(struct session *session, pid_t pid)
{
    cli_note("the process has opened a runtime, so %s starts%s, and misses its first moments",
             session->tracer.dialect->name, session->traced_count != 0 ? " again" : "");
    start_tracer(session, pid);
}

static void watch_process(struct session *session)
{
    start_tracer(session, session->pid);
    while (session->traced_count != 0 && !interrupted &&
           !tracer_has_ended(&session->tracer, SURVEY_MS) &&
           probe_files_read_process(&session->files, session->pid)) {
        if (has_new_probes(session))
            follow_late_runtime(session, session->pid);
    }
    stop_tracer(session);
}

/* Returns false if the process cannot be attached to, and has the library already: it was
 * preloaded, or a recording is under way. */
static bool bring_library(struct session *session, struct attachment *attachment)
{
    char *library = record_find_preload();
    if (library == NULL && !session->files.has_preload)
        cli_fatal("cannot find %s: install memgc again", PRELOAD_NAME);
    if (library == NULL)
        return false;
    char *refusal = attachment_begin(attachment, session->pid, library, NULL);
    if (refusal != NULL && !session->files.has_preload)
        cli_fatal("%s", refusal);
    bool is_attached = refusal == NULL;
    free(refusal);
    free(library);
    probe_files_read_process(&session->files, session->pid);
    return is_attached;
}

static int trace_process(struct session *session)
{
    const struct script *script = &session->tracer.script;
    bool lacks_probes = session_survey(session);
    if (lacks_probes && !script->needs_samples && !session->files.has_collector)
        cli_fatal("process %d has none of memgc's probes for collections, and no collector that "
                  "memgc knows; for malloc, use the scripts allocations and leaks",
                  session->pid);

    struct attachment attachment;
    bool is_attached = lacks_probes && bring_library(session, &attachment);
    catch_signals();
    if (probe_files_serve(&session->files, script)) {
        watch_process(session);
    } else {
        cli_error("memgc's library has no probes: build it with ./configure --enable-sdt");
        session->status = EXIT_FAILURE;
    }
    if (is_attached)
        attachment_end(&attachment);
    return session->status;
}

static void explain_nothing_traced(const struct session *session)
{
    const char *name = session->command[0];
    char *obstacle = obstacles_explain(name, false);
    if (obstacle != NULL)
        cli_note("%s", obstacle);
    else if (is_launcher(&session->files))
        cli_note("children are not traced: have %s exec the program, or use --pid", name);
    else if (probe_files_serve(&session->files, &session->tracer.script))
        cli_note("%s ended too soon after it opened its runtime; --pid may help", name);
    else if (session->files.has_preload)
        cli_note("%s has no collector; for malloc, use the scripts allocations and leaks", name);
    cli_error("nothing was traced; see 'memgc doctor %s'", name);
    free(obstacle);
}

/* Returns when the command is about to exit, or false if it is held and cannot be traced. */
static bool watch_command(struct session *session, struct tracee *tracee)
{
    unsigned programs = 0;
    bool has_traced = false;
    for (enum tracee_stop stop; (stop = tracee_run(tracee, SURVEY_MS)) != TRACEE_AT_EXIT;) {
        if (stop == TRACEE_AT_ENTRY) {
            stop_tracer(session);
            probe_files_clear(&session->files);
            programs++;
        }
        if (programs == 0)
            continue;
        probe_files_read_process(&session->files, tracee->pid);
        if (is_launcher(&session->files) || !has_new_probes(session)) {
            if (stop == TRACEE_AT_ENTRY && programs == 1)
                cli_note("%s has none of the script's probes; waiting for it to exec or open "
                         "something that has",
                         session->command[0]);
        } else if (stop == TRACEE_RUNNING) {
            follow_late_runtime(session, tracee->pid);
        } else if (!start_tracer(session, tracee->pid) && !has_traced) {
            return false;
        }
        has_traced |= session->traced_count != 0;
    }
    stop_tracer(session);
    if (programs > 0 && !has_traced && session->status == EXIT_SUCCESS) {
        probe_files_read_process(&session->files, tracee->pid);
        explain_nothing_traced(session);
        session->status = EXIT_FAILURE;
    }
    return true;
}

static int trace_command(struct session *session)
{
    struct tracee tracee;
    tracee_start(&tracee, session->command, session_survey(session));
    command_pid = tracee.pid;
    catch_signals();

    bool has_run = watch_command(session, &tracee);
    if (!has_run)
        kill(tracee.pid, SIGKILL);
    int status = tracee_finish(&tracee);
    command_pid = 0;
    return has_run && status != EXIT_SUCCESS ? status : session->status;
}

bool session_survey(struct session *session)
{
    if (session->command != NULL)
        probe_files_read_command(&session->files, session->command[0]);
    else if (kill(session->pid, 0) != 0)
        cli_fatal("cannot look at process %d: %m", session->pid);
    else if (!probe_files_read_process(&session->files, session->pid))
        cli_fatal("cannot look at process %d: it has ended, or it is not yours", session->pid);
    return !probe_files_serve_alone(&session->files, &session->tracer.script);
}

int session_run(struct session *session)
{
    const char *path = session->output_path;
    FILE *out = session->tracer.out = path != NULL ? fopen(path, "we") : stdout;
    if (out == NULL)
        cli_fatal("%s: %m", path);
    int status = session->command != NULL ? trace_command(session) : trace_process(session);
    if (path != NULL && (ferror(out) || fclose(out) != 0))
        cli_fatal("%s: could not write all the output", path);
    return status;
}

void session_take_option(struct session *session, const struct cli_args *args, int key)
{
    const uint64_t ns_per_s = 1000000000;
    struct tracer *tracer = &session->tracer;
    if (key == 'p') {
        session->pid = (pid_t)cli_count(args, 1, INT_MAX);
    } else if (key == 'o') {
        session->output_path = args->value;
    } else if (key == OPTION_THRESHOLD) {
        tracer->setting = "threshold_us";
        tracer->setting_value = cli_duration_ns(args) / 1000;
    } else if (cli_duration_ns(args) % ns_per_s == 0) {
        tracer->setting = "interval_s";
        tracer->setting_value = cli_duration_ns(args) / ns_per_s;
    } else {
        cli_usage_error("--interval takes whole seconds, or 0 for no table before the last");
    }
}

static bool has_dashes(const struct cli_args *args)
{
    for (int i = 0; i < args->argc; i++) {
        if (strcmp(args->argv[i], "--") == 0)
            return true;
    }
    return false;
}

void session_take_operands(struct session *session, const struct cli_args *args)
{
    cli_expect_operands(args, 1, session->pid != 0 ? 1 : INT_MAX, "script");
    if (session->pid == 0 && (args->operand_count == 1 || !has_dashes(args)))
        cli_usage_error("name a process with --pid, or give a command after '--'");
    session->command = session->pid == 0 ? args->operands + 1 : NULL;
    session->tracer.script = script_read(args->operands[0], session->tracer.dialect->extension);
}

void session_free(struct session *session)
{
    probe_files_clear(&session->files);
    script_free(&session->tracer.script);
    words_free(&session->tracer.options);
}
