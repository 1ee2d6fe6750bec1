/* A command line, as a shell takes it: variables such as NAME=VALUE, a program, its arguments. */
#ifndef TOOLS_TRACERS_COMMAND_LINE_H
#define TOOLS_TRACERS_COMMAND_LINE_H

#include <stddef.h>

struct command_line {
    char **list; /* ends with NULL, unless there is no word */
    size_t count, capacity;
    size_t variables; /* how many of the first words are */
};

void command_line_add(struct command_line *words, const char *word);
/* Takes a new string over. */
void command_line_take(struct command_line *words, char *word);
/* Only before any other word. */
void command_line_add_variable(struct command_line *words, const char *name, const char *value);
void command_line_free(struct command_line *words);

/* One line, quoted for a shell, as a new string. */
char *command_line_quoted(const struct command_line *words);

#endif
