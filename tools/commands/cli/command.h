/* A subcommand is one struct. Its table of options feeds the parser, --help and completion. */
#ifndef TOOLS_COMMANDS_CLI_COMMAND_H
#define TOOLS_COMMANDS_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A key below OPTION_LONG is also the option's one-letter name. Keys from OPTION_SHARED up are
 * kept for tables that several commands share. */
enum { OPTION_LONG = 256, OPTION_SHARED = 512 };

/* A table of these ends with {0}. --help is in every table without being listed. */
struct cli_option {
    const char *name;
    int key;
    /* NULL for a flag, a word such as "SIZE", or choices such as "flat|tree", which the parser
     * checks. Completion offers files for "FILE", "OUT" and "DIR". */
    const char *argument;
    const char *help; /* one phrase; --help wraps it */
};

/* A command line, as far as it has been read. */
struct cli_args {
    /* The option that cli_next_option() has just returned. */
    const struct cli_option *option;
    const char *value; /* its argument, or NULL */
    int choice;        /* which of its choices that is, from 0 */

    /* What is left once cli_next_option() has returned 0. The list ends with NULL. */
    char **operands;
    int operand_count;
    bool after_dashes; /* the operands all came after "--" */

    /* The parser's own. */
    const struct command *command;
    int argc;
    char **argv;
};

struct command {
    const char *name;
    const char *summary;     /* one line in lower case, with no full stop */
    const char *usage;       /* what follows "memgc NAME " */
    const char *description; /* may be NULL; --help wraps it */
    const char *examples;    /* whole lines, each ending in a newline; "# " begins a comment */
    const struct cli_option *options;        /* may be NULL */
    const struct cli_option *shared_options; /* may be NULL */
    bool runs_program;                       /* options end at the first operand */
    int (*run)(struct cli_args *args);       /* returns the exit status */
};

/* Returns the next option's key, or 0 when none is left. Exits on --help and on bad usage. */
int cli_next_option(struct cli_args *args);

/* The value of the option just read, as units.h parses it. A bad one is a usage error. */
uint64_t cli_size(const struct cli_args *args);
uint64_t cli_duration_ns(const struct cli_args *args);
double cli_rate(const struct cli_args *args);
double cli_share(const struct cli_args *args); /* as 0.5% or 0.005 */
uint64_t cli_count(const struct cli_args *args, uint64_t least, uint64_t most);

/* Exits unless there are `least` to `most` operands. `what` names one, as in "trace file". */
void cli_expect_operands(const struct cli_args *args, int least, int most, const char *what);

/* The command's options, --help last, by `index` from 0; NULL past the last. */
const struct cli_option *cli_option_at(const struct command *command, int index);

void cli_print_help(const struct command *command);

/* Prints, one a line, what may follow `previous` on the command's line: the choices of an option,
 * ":files", nothing for a free value, or else ":options" and every option. */
void cli_print_completions(const struct command *command, const char *previous);

/* Finds the name that a mistyped one was meant to be. */

/* Set `typed`, zero the rest, and offer each name. `best` stays NULL if none is near. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
