/* A script for a tracer: where it is, and what it needs of a program. */
#ifndef TOOLS_TRACERS_SCRIPT_H
#define TOOLS_TRACERS_SCRIPT_H

#include <stdbool.h>

#define SCRIPT_NAMES "memgc, pauses, slow-pauses, gcstat, allocations, leaks, survival and folded"

struct script {
    char *path;
    char *text;
    bool needs_samples; /* otherwise it is taken to need collections */
    bool needs_deaths;
};

/* `name` is a path, or that of an installed script. Exits if there is no such script. */
struct script script_read(const char *name, const char *extension);
void script_free(struct script *script);

bool script_is(const struct script *script, const char *file_name);

/* The folder of the installed tapset, as a new string, or NULL. */
char *script_find_tapset(void);

#endif
