#include "tools/tracers/command_line.h"

#include "tools/support/memory.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void command_line_take(struct command_line *words, char *word)
{
    GROW(words->list, words->capacity, words->count + 2);
    words->list[words->count++] = word;
}

void command_line_add(struct command_line *words, const char *word)
{
    command_line_take(words, must_strdup(word));
}

void command_line_add_variable(struct command_line *words, const char *name, const char *value)
{
    command_line_take(words, must_format("%s=%s", name, value));
    words->variables++;
}

void command_line_free(struct command_line *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->list[i]);
    free(words->list);
}

static void quote(FILE *out, const char *word)
{
    bool is_plain = *word != '\0';
    for (const char *at = word; *at != '\0'; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at) != NULL;
    if (is_plain) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (const char *at = word; *at != '\0'; at++) {
        if (*at == '\'')
            fputs("'\\'", out);
        fputc(*at, out);
    }
    fputc('\'', out);
}

char *command_line_quoted(const struct command_line *words)
{
    char *line = NULL;
    size_t bytes;
    FILE *out = must(open_memstream(&line, &bytes));
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->list[i];
        int name_bytes = i < words->variables ? (int)strcspn(word, "=") + 1 : 0;
        fprintf(out, "%s%.*s", i > 0 ? " " : "", name_bytes, word);
        quote(out, word + name_bytes);
    }
    fclose(out);
    return line;
}
