/* How bpftrace is started and ended. */
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/proc.h"
#include "tools/tracers/tracer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* Once asked to end, bpftrace waits for 100 ms in which nothing wakes it. ask_to_end() wakes it,
 * so it must do that less often. */
enum { WAKE_MS = 500, IDLE_POLL_MS = 10, IDLE_POLLS = 200 };

/* bpftrace reads no event until every probe is attached. */
static const char ready_probe[] = "interval:ms:20 /!" READY_MAP "/ { " READY_MAP " = 1; "
                                  "printf(\"" READY_TEXT "\\n\"); }";

static void print_in_each_file(FILE *out, pid_t target, const struct probe_files *files,
                               const char *probe, int probe_bytes)
{
    const char *separator = "";
    for (size_t i = 0; i < files->count; i++) {
        if (!files->files[i].has_probes)
            continue;
        char *path = proc_root_path(target, files->files[i].path);
        fprintf(out, "%susdt:\"%s\":%.*s", separator, path, probe_bytes, probe);
        free(path);
        separator = ", ";
    }
}

/* With -p, bpftrace 0.17 takes two files' probes of one name for one probe, and plants them all in
 * the first file, at addresses that mean nothing there. So where several files have probes, the
 * script names each file, and leaves out other processes by itself. Returns a new string. */
static char *name_the_files(const char *text, pid_t target, const struct probe_files *files)
{
    static const char mark[] = "usdt::";
    char *program = NULL;
    size_t bytes;
    FILE *out = must(open_memstream(&program, &bytes));
    for (bool needs_filter = false; *text != '\0';) {
        int length = text_starts_with(text, "//") ? (int)strcspn(text, "\n") : 1;
        if (text_starts_with(text, mark)) {
            text += strlen(mark);
            length = (int)strcspn(text, " \t\n,/{");
            print_in_each_file(out, target, files, text, length);
            needs_filter = true;
        } else if (*text == '{' && needs_filter) {
            fprintf(out, "{ if (pid != %d) { return; }", target);
            needs_filter = false;
        } else {
            fwrite(text, 1, length, out);
        }
        text += length;
    }
    fclose(out);
    return program;
}

static void add_program(struct command_line *words, const char *text, pid_t target,
                        const struct probe_files *files)
{
    char *rewritten = NULL;
    if (files->probed_count > 1 && strstr(text, "usdt::") != NULL) {
        text = rewritten = name_the_files(text, target, files);
    } else {
        command_line_add(words, "-p");
        command_line_take(words, must_format("%d", target));
    }
    command_line_add(words, "-e");
    command_line_take(words, must_format("%s\n%s\n", text, ready_probe));
    free(rewritten);
}

static void compose(const struct tracer *tracer, pid_t target, const struct probe_files *files,
                    struct command_line *words)
{
    /* The name of the limit changed after 0.17. */
    if (tracer->script.needs_deaths && getenv("BPFTRACE_MAX_MAP_KEYS") == NULL &&
        getenv("BPFTRACE_MAP_KEYS_MAX") == NULL) {
        command_line_add_variable(words, "BPFTRACE_MAX_MAP_KEYS", "65536");
        command_line_add_variable(words, "BPFTRACE_MAP_KEYS_MAX", "65536");
    }
    /* The warnings of newer versions go among the results, and run to pages. */
    static const char *const fixed[] = {"bpftrace", "-q", "--no-warnings", "-B", "line", "-I"};
    for (size_t i = 0; i < LENGTH_OF(fixed); i++)
        command_line_add(words, fixed[i]);
    const char *path = tracer->script.path;
    command_line_take(words, must_format("%.*s", (int)(basename(path) - path), path));
    add_program(words, tracer->script.text, target, files);
    command_line_add(words, "--");
    if (tracer->setting != NULL)
        command_line_take(words, must_format("%" PRIu64, tracer->setting_value));
}

static const char *path_problem(const struct probe_file *file, bool is_executable)
{
    (void)is_executable;
    /* The kernel lists a newline in a path as \012. */
    if (strchr(file->path, ':') != NULL || strstr(file->path, "\\012") != NULL)
        return "it takes no path that has a colon or a newline; move the file";
    return NULL;
}

/* bpftrace 0.17 takes a signal well only while it waits for events. If it is reading some, it drops
 * them. If it is between two waits, it does not notice until another is interrupted, and stopping
 * and continuing it does that with no other effect. */
static void ask_to_end(const struct tracer *tracer)
{
    for (int polls = 0; polls < IDLE_POLLS; polls++) {
        if (tracer_has_ended(tracer, IDLE_POLL_MS) || proc_state(tracer->pid) == 'S')
            break;
    }
    kill(tracer->pid, SIGTERM);
    while (!tracer_has_ended(tracer, WAKE_MS)) {
        siginfo_t stop;
        kill(tracer->pid, SIGSTOP);
        waitid(P_PID, tracer->pid, &stop, WSTOPPED | WEXITED | WNOWAIT);
        kill(tracer->pid, SIGCONT);
    }
}

const struct dialect bpftrace_dialect = {
    .name = "bpftrace",
    .extension = ".bt",
    .orphan_signal = SIGKILL,
    .may_end_unready = true,
    .compose = compose,
    .path_problem = path_problem,
    .ask_to_end = ask_to_end,
};
