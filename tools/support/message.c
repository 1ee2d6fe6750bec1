#include "tools/support/message.h"

#include "base/scopes.h"
#include "tools/support/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Messages allocate nothing, since one of them reports that memory has run out. */
enum { MESSAGE_BYTES = 8192 };

static const char *command_name;
static bool progress_shown;

void cli_set_command(const char *name)
{
    command_name = name;
}

static void say(enum style style, const char *label, const char *format, va_list arguments)
{
    KEEP_ERRNO;
    char raw[MESSAGE_BYTES];
    char safe[MESSAGE_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    text_escape(safe, sizeof safe, raw);
    cli_progress_end();
    /* One call makes one write, which the output of a recorded program cannot split. */
    fprintf(stderr, "memgc: %s%s%s%s\n", text_style_on(stderr, style), label,
            text_style_on(stderr, STYLE_PLAIN), safe);
}

#define SAY(style, label, format)             \
    do {                                      \
        va_list arguments;                    \
        va_start(arguments, format);          \
        say(style, label, format, arguments); \
        va_end(arguments);                    \
    } while (0)

void cli_note(const char *format, ...)
{
    SAY(STYLE_PLAIN, "", format);
}

void cli_warning(const char *format, ...)
{
    SAY(STYLE_YELLOW, "warning: ", format);
}

void cli_error(const char *format, ...)
{
    SAY(STYLE_RED, "error: ", format);
}

void cli_fatal(const char *format, ...)
{
    SAY(STYLE_RED, "error: ", format);
    exit(EXIT_FAILURE);
}

void cli_usage_error(const char *format, ...)
{
    SAY(STYLE_RED, "error: ", format);
    fprintf(stderr, "Try 'memgc %s%s--help'.\n", command_name ? command_name : "",
            command_name ? " " : "");
    exit(EXIT_USAGE);
}

void cli_progress(const char *format, ...)
{
    if (!text_is_terminal(stderr))
        return;
    char raw[MESSAGE_BYTES];
    char safe[72]; /* a line that wrapped could not be erased */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(safe, sizeof safe, raw);
    fprintf(stderr, "\rmemgc: %s\033[K", safe);
    progress_shown = true;
}

void cli_progress_end(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

int cli_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    /* Where SIGPIPE is ignored, a reader such as `head` causes EPIPE, which is not an error. */
    if (errno == EPIPE)
        return status;
    cli_error("cannot write to standard output: %m");
    return EXIT_FAILURE;
}
