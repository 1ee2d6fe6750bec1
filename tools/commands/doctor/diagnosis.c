/* What stands in the way of one way of watching a program, and the cure for each thing. */
#include "tools/commands/doctor/checks.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(struct diagnosis *diagnosis, enum severity severity, const char *problem,
                const char *format, va_list arguments)
{
    char *cure;
    if (vasprintf(&cure, format, arguments) < 0)
        cure = NULL;
    APPEND(diagnosis->items, diagnosis->count, diagnosis->capacity,
           (struct diagnosis_item){severity, must_strdup(problem), must(cure)});
}

void diagnosis_block(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(diagnosis, SEVERITY_BLOCKS, problem, cure, arguments);
    va_end(arguments);
}

void diagnosis_limit(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(diagnosis, SEVERITY_LIMITS, problem, cure, arguments);
    va_end(arguments);
}

void diagnosis_remark(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(diagnosis, SEVERITY_NOTE, problem, cure, arguments);
    va_end(arguments);
}

static enum severity worst_of(const struct diagnosis *diagnosis)
{
    enum severity worst = SEVERITY_NOTE;
    for (size_t i = 0; i < diagnosis->count; i++) {
        if (diagnosis->items[i].severity > worst)
            worst = diagnosis->items[i].severity;
    }
    return worst;
}

bool diagnosis_works(const struct diagnosis *diagnosis)
{
    return worst_of(diagnosis) != SEVERITY_BLOCKS;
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
    static const char *const verdicts[] = {[SEVERITY_NOTE] = "can work",
                                           [SEVERITY_LIMITS] = "sees only a part",
                                           [SEVERITY_BLOCKS] = "cannot work"};
    enum severity worst = worst_of(diagnosis);
    printf("%s%s: %s%s%s\n", text_style(STYLE_BOLD), title,
           text_style(worst == SEVERITY_NOTE ? STYLE_GREEN : STYLE_RED), verdicts[worst],
           text_style(STYLE_PLAIN));
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct diagnosis_item *item = &diagnosis->items[i];
        print_lines(item->severity == SEVERITY_NOTE ? "note:" : "problem:", item->problem);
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
