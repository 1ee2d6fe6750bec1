/* A verdict in words, for the report and the page alike. */
#ifndef TOOLS_FORMATS_VERDICT_TEXT_H
#define TOOLS_FORMATS_VERDICT_TEXT_H

#include "tools/analysis/verdicts/verdict.h"

/* Any but the first may be NULL. They hold names from the trace, which are not escaped. */
struct verdict_text {
    char *headline;
    char *memory;  /* how the resident set grew, and how much of that the suspects explain */
    char *rest;    /* where the rest is */
    char *command; /* to run next */
    char *purpose; /* what that does, or what to do where there is no command */
};

/* `file` stands for the trace in the command. */
struct verdict_text verdict_text_of(const struct verdict *verdict, const char *file);
void verdict_text_free(struct verdict_text *text);

#endif
