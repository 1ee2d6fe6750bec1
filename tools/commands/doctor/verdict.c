/* What stands in the way of one way of watching a program, and the cure for each thing. */
#include "tools/commands/doctor/checks.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(struct verdict *verdict, bool blocks, const char *problem, const char *format,
                va_list arguments)
{
    char *cure;
    if (vasprintf(&cure, format, arguments) < 0)
        cure = NULL;
    verdict->findings = must_grow(verdict->findings, &verdict->capacity, verdict->count + 1,
                                  sizeof *verdict->findings);
    verdict->findings[verdict->count++] =
        (struct finding){blocks, must_strdup(problem), must(cure)};
}

void verdict_block(struct verdict *verdict, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(verdict, true, problem, cure, arguments);
    va_end(arguments);
}

void verdict_remark(struct verdict *verdict, const char *problem, const char *cure, ...)
{
    va_list arguments;
    va_start(arguments, cure);
    add(verdict, false, problem, cure, arguments);
    va_end(arguments);
}

bool verdict_works(const struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->count; i++) {
        if (verdict->findings[i].blocks)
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

void verdict_print(const struct verdict *verdict, const char *title)
{
    bool works = verdict_works(verdict);
    printf("%s%s: %s%s%s\n", text_style(STYLE_BOLD), title,
           text_style(works ? STYLE_GREEN : STYLE_RED), works ? "can work" : "cannot work",
           text_style(STYLE_PLAIN));
    for (size_t i = 0; i < verdict->count; i++) {
        const struct finding *finding = &verdict->findings[i];
        print_lines(finding->blocks ? "problem:" : "note:", finding->problem);
        print_lines("cure:", finding->cure);
    }
}

void verdict_free(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->count; i++) {
        free(verdict->findings[i].problem);
        free(verdict->findings[i].cure);
    }
    free(verdict->findings);
}
