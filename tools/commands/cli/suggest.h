/* Finds the name that a mistyped one was meant to be. */
#ifndef TOOLS_COMMANDS_CLI_SUGGEST_H
#define TOOLS_COMMANDS_CLI_SUGGEST_H

#include <stddef.h>

/* Set `typed`, zero the rest, and offer each name. `best` stays NULL if none is near. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
