/* Prints --help and the shell's completions from a command's table of options. */
#include "tools/commands/cli/command.h"
#include "tools/support/text.h"

#include <stdio.h>
#include <string.h>

enum { PAGE_COLUMNS = 80, HELP_COLUMN = 26 };

/* Fills lines from `indent`, where the cursor already stands, to the edge of the page. */
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n' && text[1])
            column = printf("\n%*s", indent, "") - 1;
        if (*text)
            text++;
    }
    putchar('\n');
}

static void print_heading(const char *heading)
{
    printf("\n%s%s:%s\n", text_style(STYLE_BOLD), heading, text_style(STYLE_PLAIN));
}

static void print_option(const struct cli_option *option)
{
    int column = option->key < OPTION_LONG ? printf("  -%c, ", option->key) : printf("      ");
    column += printf("--%s", option->name);
    if (option->argument)
        column += printf(" %s", option->argument);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(option->help, HELP_COLUMN);
}

void cli_print_help(const struct command *command)
{
    printf("memgc %s: %s\n", command->name, command->summary);
    print_heading("Usage");
    printf("  memgc %s %s\n", command->name, command->usage);
    if (command->description) {
        putchar('\n');
        print_wrapped(command->description, 0);
    }

    print_heading("Options");
    const struct cli_option *option;
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        print_option(option);

    print_heading("Examples");
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %s%.*s%s\n", text_style(*line == '#' ? STYLE_DIM : STYLE_PLAIN), length, line,
               text_style(STYLE_PLAIN));
        line += length + (line[length] == '\n');
    }
    printf("\nSee memgc-%s(1) for more.\n", command->name);
}

static bool is_spelled(const struct cli_option *option, const char *word)
{
    if (strncmp(word, "--", 2) == 0)
        return strcmp(word + 2, option->name) == 0;
    return word[0] == '-' && word[1] == option->key && !word[2];
}

static void print_values(const char *argument)
{
    if (strchr(argument, '|')) {
        for (; *argument; argument++)
            putchar(*argument == '|' ? '\n' : *argument);
        putchar('\n');
    } else if (!strcmp(argument, "FILE") || !strcmp(argument, "OUT") || !strcmp(argument, "DIR")) {
        puts(":files");
    }
}

void cli_print_completions(const struct command *command, const char *previous)
{
    const struct cli_option *option;
    for (int i = 0; (option = cli_option_at(command, i)); i++) {
        if (option->argument && is_spelled(option, previous)) {
            print_values(option->argument);
            return;
        }
    }
    puts(":options");
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        printf("--%s\n", option->name);
}
