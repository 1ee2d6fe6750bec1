/* Why a running process cannot be attached to, as far as that can be told beforehand. */
#ifndef TOOLS_ATTACH_REFUSAL_H
#define TOOLS_ATTACH_REFUSAL_H

#include "tools/support/memory.h"

#include <stdbool.h>
#include <sys/types.h>

struct modules;

struct refusal {
    char *problem; /* a new string, or NULL if nothing is in the way */
    const char *cure;
};

#define REFUSE(cure, ...) ((struct refusal){must_format(__VA_ARGS__), cure})

struct purpose {
    bool records; /* or else only the probes are wanted */
    bool samples_cpu;
};

struct refusal refusal_find(pid_t pid, struct purpose purpose);

/* Uses the refusal up, and returns it as one new line for the user; or NULL. */
char *refusal_text(pid_t pid, struct refusal refusal);

/* memgc's library, if the process has it. */
struct module *refusal_find_library(const struct modules *modules);

#define CURE_START "start it under memgc record"
/* A restart destroys the evidence, and a snapshot needs no library in the process. */
#define CURE_RESTART CURE_START " (but first ask 'memgc why --pid' what holds its memory)"

#endif
