/* memgc serve. Both memgc and memgc-serve describe it, and each runs it in its own way. */
#ifndef TOOLS_COMMANDS_SERVE_SERVE_COMMAND_H
#define TOOLS_COMMANDS_SERVE_SERVE_COMMAND_H

#include "tools/commands/cli/command.h"

#define SERVE_DEFAULT_ADDRESS "127.0.0.1:6061"

enum { OPTION_LISTEN = OPTION_LONG, OPTION_ALLOW_HOST };

extern const struct command serve_command;

int serve_run(struct cli_args *args);

#endif
