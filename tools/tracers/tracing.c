#include "tools/tracers/tracing.h"

#include "base/scopes.h"
#include "tools/attach/attachment.h"
#include "tools/attach/preload.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/target/tracee.h"

#include <signal.h>
#include <string.h>

/* How often the process is searched for files that it has opened since. */
enum { RESCAN_MS = 250 };

static volatile sig_atomic_t interrupted;
static volatile sig_atomic_t command_pid;

/* A signal from the terminal is not passed on: the command has had it too. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    KEEP_ERRNO;
    interrupted = true;
    tracer_cancel_start();
    if (command_pid != 0 && info->si_code != SI_KERNEL)
        kill(command_pid, number);
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

static void note_failure(struct tracing *tracing)
{
    cli_error("%s failed; 'memgc doctor' may say why", tracing->tracer.dialect->name);
    tracing->status = EXIT_FAILURE;
}

/* A tracer that cannot get at a file says nothing useful, or sees nothing. So it is not tried. */
static bool files_are_usable(const struct tracing *tracing)
{
    const struct dialect *dialect = tracing->tracer.dialect;
    for (size_t i = 0; i < tracing->files.count; i++) {
        const struct probe_file *file = &tracing->files.files[i];
        const char *problem = NULL;
        if (!file->has_probes && !(i == 0 && dialect->opens_executable))
            continue;
        if (file->is_deleted)
            problem = "it has been replaced or deleted since the process opened it, and probes are "
                      "found by the file's name; restart the process, or use 'memgc record --pid'";
        else if (tracing->tracer.script.needs_deaths && file->has_samples && !file->has_deaths)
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

static void stop_tracer(struct tracing *tracing)
{
    if (tracing->traced_count != 0 && !tracer_finish(&tracing->tracer))
        note_failure(tracing);
    tracing->traced_count = 0;
}

static bool start_tracer(struct tracing *tracing, pid_t pid)
{
    stop_tracer(tracing);
    bool is_usable = files_are_usable(tracing);
    if (is_usable && tracer_attach(&tracing->tracer, pid, &tracing->files))
        tracing->traced_count = tracing->files.probed_count;
    else if (is_usable && !interrupted)
        note_failure(tracing);
    else
        tracing->status = EXIT_FAILURE;
    return tracing->traced_count != 0;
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

static bool has_new_probes(const struct tracing *tracing)
{
    return tracing->status == EXIT_SUCCESS && !interrupted &&
           tracing->files.probed_count != tracing->traced_count &&
           probe_files_serve(&tracing->files, &tracing->tracer.script);
}

static void follow_late_runtime(struct tracing *tracing, pid_t pid)
{
    cli_note("the process has opened a runtime, so %s starts%s, and misses its first moments",
             tracing->tracer.dialect->name, tracing->traced_count != 0 ? " again" : "");
    start_tracer(tracing, pid);
}

static void watch_process(struct tracing *tracing)
{
    start_tracer(tracing, tracing->pid);
    while (tracing->traced_count != 0 && !interrupted &&
           !tracer_has_ended(&tracing->tracer, RESCAN_MS) &&
           probe_files_read_process(&tracing->files, tracing->pid)) {
        if (has_new_probes(tracing))
            follow_late_runtime(tracing, tracing->pid);
    }
    stop_tracer(tracing);
}

/* Returns false if the process cannot be attached to, and has the library already: it was
 * preloaded, or a recording is under way. */
static bool attach_library(struct tracing *tracing, struct attachment *attachment)
{
    char *library = preload_find();
    if (library == NULL && !tracing->files.has_preload)
        cli_fatal("cannot find %s: install memgc again", PRELOAD_NAME);
    if (library == NULL)
        return false;
    char *refusal = attachment_begin(attachment, tracing->pid, library, NULL);
    if (refusal != NULL && !tracing->files.has_preload)
        cli_fatal("%s", refusal);
    bool is_attached = refusal == NULL;
    free(refusal);
    free(library);
    probe_files_read_process(&tracing->files, tracing->pid);
    return is_attached;
}

static int trace_process(struct tracing *tracing)
{
    const struct script *script = &tracing->tracer.script;
    bool lacks_probes = tracing_needs_library(tracing);
    if (lacks_probes && !script->needs_samples && !tracing->files.has_collector)
        cli_fatal("process %d has none of memgc's probes for collections, and no collector that "
                  "memgc knows; for malloc, use the scripts allocations and leaks",
                  tracing->pid);

    struct attachment attachment;
    bool is_attached = lacks_probes && attach_library(tracing, &attachment);
    catch_signals();
    if (probe_files_serve(&tracing->files, script)) {
        watch_process(tracing);
    } else {
        cli_error("memgc's library has no probes: build it with ./configure --enable-sdt");
        tracing->status = EXIT_FAILURE;
    }
    if (is_attached)
        attachment_end(&attachment);
    return tracing->status;
}

static void explain_nothing_traced(const struct tracing *tracing)
{
    const char *name = tracing->command[0];
    char *obstacle = preload_explain_absence(name, false);
    if (obstacle != NULL)
        cli_note("%s", obstacle);
    else if (is_launcher(&tracing->files))
        cli_note("children are not traced: have %s exec the program, or use --pid", name);
    else if (probe_files_serve(&tracing->files, &tracing->tracer.script))
        cli_note("%s ended too soon after it opened its runtime; --pid may help", name);
    else if (tracing->files.has_preload)
        cli_note("%s has no collector; for malloc, use the scripts allocations and leaks", name);
    cli_error("nothing was traced; see 'memgc doctor %s'", name);
    free(obstacle);
}

/* Returns when the command is about to exit, or false if it is held and cannot be traced. */
static bool watch_command(struct tracing *tracing, struct tracee *tracee)
{
    unsigned programs = 0;
    bool has_traced = false;
    for (enum tracee_stop stop; (stop = tracee_run(tracee, RESCAN_MS)) != TRACEE_AT_EXIT;) {
        if (stop == TRACEE_AT_ENTRY) {
            stop_tracer(tracing);
            probe_files_clear(&tracing->files);
            programs++;
        }
        if (programs == 0)
            continue;
        probe_files_read_process(&tracing->files, tracee->pid);
        if (is_launcher(&tracing->files) || !has_new_probes(tracing)) {
            if (stop == TRACEE_AT_ENTRY && programs == 1)
                cli_note("%s has none of the script's probes; waiting for it to exec or open "
                         "something that has",
                         tracing->command[0]);
        } else if (stop == TRACEE_RUNNING) {
            follow_late_runtime(tracing, tracee->pid);
        } else if (!start_tracer(tracing, tracee->pid) && !has_traced) {
            return false;
        }
        has_traced |= tracing->traced_count != 0;
    }
    stop_tracer(tracing);
    if (programs > 0 && !has_traced && tracing->status == EXIT_SUCCESS) {
        probe_files_read_process(&tracing->files, tracee->pid);
        explain_nothing_traced(tracing);
        tracing->status = EXIT_FAILURE;
    }
    return true;
}

static int trace_command(struct tracing *tracing)
{
    struct tracee tracee;
    tracee_start(&tracee, tracing->command, tracing_needs_library(tracing) ? preload_enable : NULL);
    command_pid = tracee.pid;
    catch_signals();

    bool has_run = watch_command(tracing, &tracee);
    if (!has_run)
        kill(tracee.pid, SIGKILL);
    int status = tracee_finish(&tracee);
    command_pid = 0;
    return has_run && status != EXIT_SUCCESS ? status : tracing->status;
}

bool tracing_needs_library(struct tracing *tracing)
{
    if (tracing->command != NULL)
        probe_files_read_command(&tracing->files, tracing->command[0]);
    else if (kill(tracing->pid, 0) != 0)
        cli_fatal("cannot look at process %d: %m", tracing->pid);
    else if (!probe_files_read_process(&tracing->files, tracing->pid))
        cli_fatal("cannot look at process %d: it has ended, or it is not yours", tracing->pid);
    return !probe_files_serve_alone(&tracing->files, &tracing->tracer.script);
}

int tracing_run(struct tracing *tracing)
{
    const char *path = tracing->output_path;
    FILE *out = tracing->tracer.out = path != NULL ? fopen(path, "we") : stdout;
    if (out == NULL)
        cli_fatal("%s: %m", path);
    int status = tracing->command != NULL ? trace_command(tracing) : trace_process(tracing);
    if (path != NULL && (ferror(out) || fclose(out) != 0))
        cli_fatal("%s: could not write all the output", path);
    return status;
}

void tracing_free(struct tracing *tracing)
{
    probe_files_clear(&tracing->files);
    script_free(&tracing->tracer.script);
    command_line_free(&tracing->tracer.options);
}
