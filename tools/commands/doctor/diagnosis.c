/* What stands in the way of one way of watching a program, and the cure for each thing. */
#include "tools/commands/doctor/checks.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(struct diagnosis *diagnosis, bool blocks, const char *problem, const char *format,
                va_list arguments)
{
    char *cure;
    if (vasprintf(&cure, format, arguments) < 0)
        cure = NULL;
    APPEND(diagnosis->items, diagnosis->count, diagnosis->capacity,
           (struct diagnosis_item){blocks, must_strdup(problem), must(cure)});
}

void diagnosis_block(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(diagnosis, true, problem, cure, arguments);
    va_end(arguments);
}

void diagnosis_remark(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(diagnosis, false, problem, cure, arguments);
    va_end(arguments);
}

bool diagnosis_works(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        if (diagnosis->items[i].blocks)
            return false;
    }
    return true;
}

static void print_lines(const char *label, const char *text)
{
    char *lines = must_strdup(text);
    char *rest = lines;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL; label = "") {
        printf("  %-9s", label);
        text_print(stdout, line);
        putchar('\n');
    }
    free(lines);
}

void diagnosis_print(const struct diagnosis *diagnosis, const char *title)
{
    bool works = diagnosis_works(diagnosis);
    printf("%s%s: %s%s%s\n", text_style(STYLE_BOLD), title,
           text_style(works ? STYLE_GREEN : STYLE_RED), works ? "can work" : "cannot work",
           text_style(STYLE_PLAIN));
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct diagnosis_item *item = &diagnosis->items[i];
        print_lines(item->blocks ? "problem:" : "note:", item->problem);
        print_lines("cure:", item->cure);
    }
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        free(diagnosis->items[i].problem);
        free(diagnosis->items[i].cure);
    }
    free(diagnosis->items);
}
