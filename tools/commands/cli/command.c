#include "tools/commands/cli/command.h"

#include "tools/support/message.h"
#include "tools/support/units.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 64 };

static const struct cli_option help_option = {"help", 'h', NULL, "show this help"};

const struct cli_option *cli_option_at(const struct command *command, int index)
{
    const struct cli_option *tables[] = {command->options, command->shared_options};
    for (int table = 0; table < 2; table++)
        for (const struct cli_option *option = tables[table]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return index == 0 ? &help_option : NULL;
}

static const struct cli_option *find_option(const struct command *command, int key)
{
    const struct cli_option *option;
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        if (option->key == key)
            break;
    return option;
}

/* Sets *long_index only for an option that was given by name. */
static int call_getopt(const struct cli_args *args, int *long_index)
{
    struct option names[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 3] = "";
    char *letter = stpcpy(letters, args->command->runs_program ? "+:" : ":");

    const struct cli_option *option;
    for (int i = 0; i < MAX_OPTIONS && (option = cli_option_at(args->command, i)); i++) {
        int has_argument = option->argument ? required_argument : no_argument;
        names[i] = (struct option){option->name, has_argument, NULL, option->key};
        if (option->key < OPTION_LONG) {
            *letter++ = (char)option->key;
            if (option->argument)
                *letter++ = ':';
        }
    }
    return getopt_long(args->argc, args->argv, letters, names, long_index);
}

/* getopt_long() accepts any unique prefix of a name, but a new flag could make one ambiguous and
 * break the scripts that use it. */
static void reject_abbreviation(const struct cli_args *args)
{
    const char *typed = args->argv[optind - (optarg == args->argv[optind - 1] ? 2 : 1)];
    size_t length = strcspn(typed, "=");
    if (length < strlen("--") + strlen(args->option->name))
        cli_usage_error("unknown option '%.*s'; did you mean '--%s'?", (int)length, typed,
                        args->option->name);
}

static _Noreturn void reject_option(const struct cli_args *args)
{
    const struct cli_option *option = find_option(args->command, optopt);
    if (option)
        cli_usage_error("--%s %s", option->name,
                        option->argument ? "needs a value" : "takes no value");
    if (optopt)
        cli_usage_error("unknown option '-%c'", optopt);

    char *typed = args->argv[optind - 1];
    typed[strcspn(typed, "=")] = '\0';
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (int i = 0; (option = cli_option_at(args->command, i)); i++)
        suggestion_offer(&suggestion, option->name);
    if (suggestion.best)
        cli_usage_error("unknown option '%s'; did you mean '--%s'?", typed, suggestion.best);
    cli_usage_error("unknown option '%s'", typed);
}

static int find_choice(const struct cli_option *option, const char *value)
{
    const char *choice = option->argument;
    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(value) && strncasecmp(choice, value, length) == 0)
            return index;
        choice += length + (choice[length] == '|');
    }
    cli_usage_error("--%s takes one of %s, not '%s'", option->name, option->argument, value);
}

int cli_next_option(struct cli_args *args)
{
    int long_index = -1;
    int key = call_getopt(args, &long_index);
    if (key == -1) {
        args->operands = args->argv + optind;
        args->operand_count = args->argc - optind;
        args->after_dashes = strcmp(args->argv[optind - 1], "--") == 0;
        return 0;
    }
    if (key == '?' || key == ':')
        reject_option(args);

    args->option = find_option(args->command, key);
    args->value = optarg;
    if (long_index >= 0)
        reject_abbreviation(args);
    if (args->option == &help_option) {
        cli_print_help(args->command);
        exit(cli_finish(EXIT_SUCCESS));
    }
    if (args->option->argument && strchr(args->option->argument, '|'))
        args->choice = find_choice(args->option, args->value);
    return key;
}

static _Noreturn void reject_value(const struct cli_args *args, const char *wanted)
{
    cli_usage_error("--%s takes %s, not '%s'", args->option->name, wanted, args->value);
}

uint64_t cli_size(const struct cli_args *args)
{
    uint64_t bytes;
    if (!parse_size(args->value, &bytes))
        reject_value(args, "a size such as 4096, 64K or 1.5GiB");
    return bytes;
}

uint64_t cli_duration_ns(const struct cli_args *args)
{
    uint64_t ns;
    if (!parse_duration(args->value, &ns))
        reject_value(args, "a time such as 250ms, 1.5s or 2min");
    return ns;
}

double cli_rate(const struct cli_args *args)
{
    double rate;
    if (!parse_rate(args->value, &rate) && !parse_sample_gap(args->value, &rate))
        reject_value(args,
                     "a size from 8B up, such as 512K, or a number from 0 to 1, such as 1e-4");
    return rate;
}

double cli_share(const struct cli_args *args)
{
    double share;
    if (!parse_rate(args->value, &share))
        reject_value(args, "a share such as 0.5% or 0.005");
    return share;
}

uint64_t cli_count(const struct cli_args *args, uint64_t least, uint64_t most)
{
    uint64_t count;
    if (!parse_count(args->value, &count) || count < least || count > most)
        cli_usage_error("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                        args->option->name, least, most, args->value);
    return count;
}

void cli_expect_operands(const struct cli_args *args, int least, int most, const char *what)
{
    if (args->operand_count == 0 && least == 1)
        cli_usage_error("no %s was given", what);
    if (args->operand_count < least)
        cli_usage_error("%d %ss are needed", least, what);
    if (args->operand_count > most)
        cli_usage_error("unexpected argument '%s'", args->operands[most]);
}
