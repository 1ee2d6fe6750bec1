/* A running bpftrace, whose output a thread of ours copies. */
#ifndef TOOLS_COMMANDS_BPFTRACE_TRACER_H
#define TOOLS_COMMANDS_BPFTRACE_TRACER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Notes where the process has its files mapped, for after it has gone. */
struct addresses *addresses_create(pid_t pid);
void addresses_destroy(struct addresses *addresses);

/* The function that a return address is in, or NULL. It lasts as long as `addresses`. */
const char *addresses_name(struct addresses *addresses, uint64_t address);

/* The address that `text` begins with, as bpftrace prints one, or 0. `end` may be NULL. */
uint64_t addresses_parse(const char *text, char **end);

struct tracer {
    /* Set by the caller. */
    const char *script;
    const char *argument; /* the script's $1, or NULL */
    bool folds;           /* the script is folded.bt */
    FILE *out;

    pid_t pid;
    FILE *in;
    struct addresses *addresses;
    pthread_t copier;
};

/* Returns once the probes are attached to `target`.
 * Returns false if bpftrace failed instead, having said why. */
bool tracer_attach(struct tracer *tracer, pid_t target);

/* Waits for a while, and says whether bpftrace has ended. */
bool tracer_has_ended(const struct tracer *tracer, int timeout_ms);

/* Has bpftrace print its results and end, if it has not. Returns whether it succeeded. */
bool tracer_finish(struct tracer *tracer);

/* Rewrites what folded.bt prints as folded stacks. Reads `in` to its end. */
void fold_copy(FILE *in, FILE *out, struct addresses *addresses);

#endif
