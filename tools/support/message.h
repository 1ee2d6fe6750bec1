/* Messages on standard error, and exit statuses.
 *
 * A message is one line, without its newline, in lower case. It may quote any bytes: they are made
 * safe for a terminal. "%m" gives errno's text, and errno is kept.
 */
#ifndef TOOLS_SUPPORT_MESSAGE_H
#define TOOLS_SUPPORT_MESSAGE_H

#include <stdlib.h>

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for a bad file. */
enum { EXIT_USAGE = 2 };

#define CLI_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

void cli_note(const char *format, ...) CLI_PRINTF(1);
void cli_warning(const char *format, ...) CLI_PRINTF(1);
void cli_error(const char *format, ...) CLI_PRINTF(1);
/* Exits with EXIT_FAILURE. */
_Noreturn void cli_fatal(const char *format, ...) CLI_PRINTF(1);
/* Points to --help, and exits with EXIT_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) CLI_PRINTF(1);

/* Shows a temporary line if standard error is a terminal. The next message erases it. */
void cli_progress(const char *format, ...) CLI_PRINTF(1);
void cli_progress_end(void);

/* For main(): names the subcommand whose --help usage errors point to. */
void cli_set_command(const char *name);
/* For main(): flushes standard output, and returns `status`, or EXIT_FAILURE if output was lost. */
int cli_finish(int status);

#endif
