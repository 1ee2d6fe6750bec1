/* Text for terminals and for JSON. A name from a trace or a binary may hold any bytes. */
#ifndef TOOLS_SUPPORT_TEXT_H
#define TOOLS_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Copies `text`, with "\xNN" for each byte that is not UTF-8 or would steer a terminal: controls,
 * newlines and changes of direction. What does not fit in `size` bytes, at least one, is left off.
 * Returns the part of `text` that was left off. */
const char *text_escape(char *out, size_t size, const char *text);
/* The same, whole: in a new string, or to a stream. */
char *text_escaped(const char *text);
void text_print(FILE *stream, const char *text);

/* A new string with "\xNN" only for bytes that are not UTF-8, as JSON and protobuf require. */
char *text_as_utf8(const char *text);

/* A terminal, and not a dumb one. */
bool text_is_terminal(FILE *stream);
/* The width of the terminal on standard output, or 0 if there is none. */
int text_columns(void);

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN };

/* The escape that begins a style: "" unless the stream is a terminal and NO_COLOR is empty. */
const char *text_style_on(FILE *stream, enum style style);
/* The same, for standard output. */
const char *text_style(enum style style);

#endif
