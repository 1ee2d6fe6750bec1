/* How stap is started and ended. */
#include "tools/attach/preload.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/tracers/tracing.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

/* stap reads a library's name, its path and its address from a line of 256 bytes. */
enum { MAX_LIBRARY_PATH_BYTES = 200 };

/* A `begin` probe runs before the others are in place, and a timer does not. */
static const char ready_probe[] = "global memgc_ready probe timer.ms(200), end "
                                  "{ if (!memgc_ready++) println(\"" READY_TEXT "\") }";

/* stap does not look at what a process has mapped. It asks the loader which libraries the
 * executable would get, under stap's own environment. */
static void add_libraries(struct command_line *words, const struct probe_files *files)
{
    char *list = must_strdup("");
    for (size_t i = 1; i < files->count; i++) {
        if (!files->files[i].has_probes)
            continue;
        char *longer = must_format("%s%s%s", list, *list != '\0' ? ":" : "", files->files[i].path);
        free(list);
        list = longer;
    }
    if (*list != '\0')
        command_line_add_variable(words, "LD_PRELOAD", list);
    free(list);
}

/* Unwind data makes the module slow to build, so only a script that names frames gets it. */
static bool names_frames(const struct script *script)
{
    return strstr(script->text, "ubacktrace") != NULL || strstr(script->text, "ustack") != NULL ||
           strstr(script->text, "usym") != NULL;
}

/* All but the target and the script. */
static void begin_command(const struct tracer *tracer, const struct probe_files *files,
                          struct command_line *words)
{
    add_libraries(words, files);
    command_line_add(words, "stap");
    char *tapset = script_find_tapset();
    if (tapset != NULL) {
        command_line_add(words, "-I");
        command_line_take(words, tapset);
    }
    if (names_frames(&tracer->script) && files->count > 0) {
        command_line_add(words, "--ldd");
        command_line_add(words, "-d");
        command_line_add(words, files->files[0].path);
    }
    if (script_is(&tracer->script, "survival.stp"))
        command_line_add(words, "-DSTP_NO_OVERLOAD");
    if (tracer->setting != NULL)
        command_line_take(words,
                          must_format("-G%s=%" PRIu64, tracer->setting, tracer->setting_value));
    for (size_t i = 0; i < tracer->options.count; i++)
        command_line_add(words, tracer->options.list[i]);
}

static void compose(const struct tracer *tracer, pid_t target, const struct probe_files *files,
                    struct command_line *words)
{
    begin_command(tracer, files, words);
    command_line_add(words, "-E");
    command_line_add(words, ready_probe);
    command_line_add(words, "-x");
    command_line_take(words, must_format("%d", target));
    command_line_add(words, tracer->script.path);
}

static const char *path_problem(const struct probe_file *file, bool is_executable)
{
    if (strstr(file->path, "\\012") != NULL)
        return "it takes no path that has a newline; move the file";
    if (file->is_foreign)
        return "the path is one of another mount namespace; use 'memgc bpftrace'";
    if (!is_executable && strpbrk(file->path, " \t:") != NULL)
        return "it finds no library whose path has a space or a colon; move the file";
    if (!is_executable && strlen(file->path) > MAX_LIBRARY_PATH_BYTES)
        return "it finds no library with so long a path; move the file";
    return NULL;
}

static void ask_to_end(const struct tracer *tracer)
{
    kill(tracer->pid, SIGTERM);
}

const struct dialect stap_dialect = {
    .name = "stap",
    .extension = ".stp",
    .orphan_signal = SIGTERM, /* so that it unloads its module */
    .opens_executable = true,
    .compose = compose,
    .path_problem = path_problem,
    .ask_to_end = ask_to_end,
};

static void add_target(struct command_line *words, const struct tracing *tracing)
{
    command_line_add(words, tracing->command != NULL ? "-c" : "-x");
    if (tracing->command == NULL) {
        command_line_take(words, must_format("%d", tracing->pid));
        return;
    }
    struct command_line command = {0};
    for (char **word = tracing->command; *word != NULL; word++)
        command_line_add(&command, *word);
    command_line_take(words, command_line_quoted(&command));
    command_line_free(&command);
}

char *stap_plain_command(struct tracing *tracing)
{
    if (tracing_needs_library(tracing) && !tracing->files.has_preload) {
        char *preload = preload_find();
        if (preload != NULL && tracing->files.count > 0)
            probe_files_read_path(&tracing->files, preload);
        if (tracing->command == NULL)
            cli_note("process %d has the probes only while memgc is attached", tracing->pid);
        free(preload);
    }
    struct command_line words = {0};
    begin_command(&tracing->tracer, &tracing->files, &words);
    if (tracing->output_path != NULL) {
        command_line_add(&words, "-o");
        command_line_add(&words, tracing->output_path);
    }
    add_target(&words, tracing);
    command_line_add(&words, tracing->tracer.script.path);
    char *line = command_line_quoted(&words);
    command_line_free(&words);
    return line;
}
