/* A running bpftrace or stap, whose output a thread of ours copies. */
#ifndef TOOLS_TRACERS_TRACER_H
#define TOOLS_TRACERS_TRACER_H

#include "tools/tracers/addresses.h"
#include "tools/tracers/command_line.h"
#include "tools/tracers/probe_files.h"

#include <pthread.h>
#include <stdio.h>

/* A probe of ours prints this line, as proof that all are attached. The tracer's own output proves
 * nothing: warnings and headings come before that, on the same stream. */
#define READY_TEXT "memgc: the probes are attached"
/* Where bpftrace notes that it has. It prints every map at the end. */
#define READY_MAP "@memgc_ready"

struct tracer;

/* What sets bpftrace and stap apart. */
struct dialect {
    const char *name;
    const char *extension; /* of its scripts */
    int orphan_signal;     /* it gets this if memgc is killed */
    bool may_end_unready;  /* a script's early exit() keeps READY_TEXT from being printed */
    bool opens_executable; /* even if the probes are all in libraries */
    void (*compose)(const struct tracer *tracer, pid_t target, const struct probe_files *files,
                    struct command_line *words);
    /* NULL, or why it cannot use the file, and the cure. */
    const char *(*path_problem)(const struct probe_file *file, bool is_executable);
    void (*ask_to_end)(const struct tracer *tracer);
};

extern const struct dialect bpftrace_dialect, stap_dialect;

struct tracer {
    /* Set by the caller. */
    const struct dialect *dialect;
    struct script script;
    const char *setting; /* NULL, or the global that is set in stap; in bpftrace it is $1 */
    uint64_t setting_value;
    struct command_line options; /* the user's, for the tracer */
    bool folds;                  /* the script is folded.bt */
    FILE *out;

    pid_t pid;
    FILE *in;
    struct addresses *addresses;
    pthread_t copier;
};

/* Returns once the probes are attached to `target`.
 * Returns false if the tracer failed instead, having said why. */
bool tracer_attach(struct tracer *tracer, pid_t target, const struct probe_files *files);

/* For a signal handler: makes a tracer_attach() that is under way fail. stap compiles for long. */
void tracer_cancel_start(void);

/* Waits for a while, and says whether the tracer has ended. */
bool tracer_has_ended(const struct tracer *tracer, int timeout_ms);

/* Has the tracer print its results and end, if it has not. Returns whether it succeeded. */
bool tracer_finish(struct tracer *tracer);

/* Rewrites what folded.bt prints as folded stacks. Reads `in` to its end. */
void fold_copy(FILE *in, FILE *out, struct addresses *addresses);

#endif
