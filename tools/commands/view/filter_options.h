/* The options that every view of a trace shares, which make its filter. */
#ifndef TOOLS_COMMANDS_VIEW_FILTER_OPTIONS_H
#define TOOLS_COMMANDS_VIEW_FILTER_OPTIONS_H

#include "tools/analysis/filter.h"
#include "tools/commands/cli/command.h"

/* For a command's `shared_options`. */
extern const struct cli_option filter_options[];

/* Takes the option that has just been read, which must be one of filter_options. */
void filter_parse_option(struct filter *filter, const struct cli_args *args);
/* Exits if an option was given that no CPU sample can pass, such as --type. */
void filter_expect_cpu_options(const struct filter *filter);

#endif
