/* memgc stap: runs one of our scripts on a command or on a running process. */
#include "tools/recorder/job.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/tracers/session.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { OPTION_STAP = OPTION_LONG };

/* stap reads a library's name, its path and its address from a line of 256 bytes. */
enum { MAX_LIBRARY_PATH_BYTES = 200 };

/* A `begin` probe runs before the others are in place, and a timer does not. */
static const char ready_probe[] = "global memgc_ready probe timer.ms(200), end "
                                  "{ if (!memgc_ready++) println(\"" READY_TEXT "\") }";

/* stap does not look at what a process has mapped. It asks the loader which libraries the
 * executable would get, under stap's own environment. */
static void add_libraries(struct words *words, const struct probe_files *files)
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
        words_add_variable(words, "LD_PRELOAD", list);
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
                          struct words *words)
{
    add_libraries(words, files);
    words_add(words, "stap");
    char *tapset = script_find_tapset();
    if (tapset != NULL) {
        words_add(words, "-I");
        words_take(words, tapset);
    }
    if (names_frames(&tracer->script) && files->count > 0) {
        words_add(words, "--ldd");
        words_add(words, "-d");
        words_add(words, files->files[0].path);
    }
    if (script_is(&tracer->script, "survival.stp"))
        words_add(words, "-DSTP_NO_OVERLOAD");
    if (tracer->setting != NULL)
        words_take(words, must_format("-G%s=%" PRIu64, tracer->setting, tracer->setting_value));
    for (size_t i = 0; i < tracer->options.count; i++)
        words_add(words, tracer->options.list[i]);
}

static void compose(const struct tracer *tracer, pid_t target, const struct probe_files *files,
                    struct words *words)
{
    begin_command(tracer, files, words);
    words_add(words, "-E");
    words_add(words, ready_probe);
    words_add(words, "-x");
    words_take(words, must_format("%d", target));
    words_add(words, tracer->script.path);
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

static const struct dialect dialect = {
    .name = "stap",
    .extension = ".stp",
    .orphan_signal = SIGTERM, /* so that it unloads its module */
    .opens_executable = true,
    .compose = compose,
    .path_problem = path_problem,
    .ask_to_end = ask_to_end,
};

static void add_target(struct words *words, const struct session *session)
{
    words_add(words, session->command != NULL ? "-c" : "-x");
    if (session->command == NULL) {
        words_take(words, must_format("%d", session->pid));
        return;
    }
    struct words command = {0};
    for (char **word = session->command; *word != NULL; word++)
        words_add(&command, *word);
    words_take(words, words_quoted(&command));
    words_free(&command);
}

static int print_plain_command(struct session *session)
{
    if (session_survey(session) && !session->files.has_preload) {
        char *preload = record_find_preload();
        if (preload != NULL && session->files.count > 0)
            probe_files_read_path(&session->files, preload);
        if (session->command == NULL)
            cli_note("process %d has the probes only while memgc is attached", session->pid);
        free(preload);
    }
    struct words words = {0};
    begin_command(&session->tracer, &session->files, &words);
    if (session->output_path != NULL) {
        words_add(&words, "-o");
        words_add(&words, session->output_path);
    }
    add_target(&words, session);
    words_add(&words, session->tracer.script.path);
    char *line = words_quoted(&words);
    puts(line);
    free(line);
    words_free(&words);
    return EXIT_SUCCESS;
}

static int run(struct cli_args *args)
{
    struct session session = {.tracer.dialect = &dialect};
    bool is_dry_run = false;
    for (int key; (key = cli_next_option(args));) {
        if (key == 'n')
            is_dry_run = true;
        else if (key == 'G')
            words_take(&session.tracer.options, must_format("-G%s", args->value));
        else if (key == OPTION_STAP)
            words_add(&session.tracer.options, args->value);
        else
            session_take_option(&session, args, key);
    }
    session_take_operands(&session, args);
    int status = is_dry_run ? print_plain_command(&session) : session_run(&session);
    session_free(&session);
    return status;
}

static const struct cli_option options[] = {
    {"global", 'G', "NAME=VALUE", "set one of the script's globals, such as rows or depth"},
    {"stap-option", OPTION_STAP, "WORD", "pass WORD on to stap"},
    {"dry-run", 'n', NULL, "print the plain stap command, and run nothing"},
    {0},
};

const struct command stap_command = {
    .name = "stap",
    .summary = "run one of memgc's SystemTap scripts",
    .usage = "[OPTION]... SCRIPT (--pid PID | -- COMMAND...)",
    .description = "SCRIPT is a path, or one of " SCRIPT_NAMES ". A program that has no probes is "
                   "given them. stap needs root and the kernel's headers.",
    .examples = "# A line a second about an OCaml program\n"
                "memgc stap gcstat -- ./app\n"
                "# The stacks that hold the most memory in a running server\n"
                "memgc stap leaks -G depth=8 --pid 1234\n",
    .options = options,
    .shared_options = session_options,
    .run = run,
};
