/* The memgc command: finds the subcommand and runs it. */
#include "tools/commands/cli/command.h"
#include "tools/paths/searcher.h"
#include "tools/support/large_stack.h"
#include "tools/support/message.h"
#include "tools/support/text.h"

#include <stdio.h>
#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "tools/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "tools/commands.def"
#undef COMMAND
    NULL,
};

static void print_overview(FILE *stream)
{
    const char *bold = text_style_on(stream, STYLE_BOLD);
    const char *plain = text_style_on(stream, STYLE_PLAIN);
    fprintf(stream,
            "memgc: what allocates, what survives, what keeps it alive, and what pauses cost\n"
            "\n%sUsage:%s\n"
            "  memgc COMMAND [OPTION]... [ARGUMENT]...\n"
            "  memgc --help | --version\n"
            "\n%sCommands:%s\n",
            bold, plain, bold, plain);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fprintf(stream,
            "\n%sExamples:%s\n"
            "  memgc record -o app.ctf -- ./app\n"
            "  memgc report app.ctf\n"
            "\nSee 'memgc COMMAND --help' and memgc(1) for more.\n",
            bold, plain);
}

static const struct command *find_command(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static const struct command *require_command(const char *name)
{
    const struct command *found = find_command(name);
    if (found)
        return found;

    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    const char *kind = name[0] == '-' ? "option" : "command";
    if (suggestion.best)
        cli_usage_error("unknown %s '%s'; did you mean '%s'?", kind, name, suggestion.best);
    cli_usage_error("unknown %s '%s'", kind, name);
}

/* The completion script's way in: `memgc --complete [COMMAND PREVIOUS-WORD]`. */
static void complete(int count, char **words)
{
    if (count < 2) {
        for (const struct command *const *command = commands; *command; command++)
            puts((*command)->name);
        return;
    }
    const struct command *command = find_command(words[0]);
    if (command)
        cli_print_completions(command, words[1]);
}

static int run(int argc, char **argv)
{
    const char *name = argv[0];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        if (argc > 1)
            cli_print_help(require_command(argv[1]));
        else
            print_overview(stdout);
    } else if (!strcmp(name, "--version") || !strcmp(name, "-V")) {
        puts(PACKAGE_STRING);
    } else if (!strcmp(name, "--complete")) {
        complete(argc - 1, argv + 1);
    } else if (!strcmp(name, SEARCHER_ARGUMENT)) {
        return searcher_run(argc - 1, argv + 1);
    } else {
        struct cli_args args = {.command = require_command(name), .argc = argc, .argv = argv};
        cli_set_command(name);
        return args.command->run(&args);
    }
    return EXIT_SUCCESS;
}

static int run_command_line(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    return cli_finish(run(argc - 1, argv + 1));
}

int main(int argc, char **argv)
{
    return stack_run_with_room(run_command_line, argc, argv);
}
