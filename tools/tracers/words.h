/* A command line, as a shell takes it: variables such as NAME=VALUE, a program, its arguments. */
#ifndef TOOLS_TRACERS_WORDS_H
#define TOOLS_TRACERS_WORDS_H

#include <stddef.h>

struct words {
    char **list; /* ends with NULL, unless there is no word */
    size_t count, capacity;
    size_t variables; /* how many of the first words are */
};

void words_add(struct words *words, const char *word);
/* Takes a new string over. */
void words_take(struct words *words, char *word);
/* Only before any other word. */
void words_add_variable(struct words *words, const char *name, const char *value);
void words_free(struct words *words);

/* One line, quoted for a shell, as a new string. */
char *words_quoted(const struct words *words);

#endif
