/* What memgc doctor looks at: the program and the machine, and its verdicts on them. */
#ifndef TOOLS_COMMANDS_DOCTOR_CHECKS_H
#define TOOLS_COMMANDS_DOCTOR_CHECKS_H

#include "tools/elf/executable.h"

#include <stdbool.h>
#include <stddef.h>

struct finding {
    bool blocks; /* or else it is only worth knowing */
    char *problem;
    char *cure; /* may have several lines */
};

/* Start from zeros. */
struct verdict {
    struct finding *findings;
    size_t count;
    size_t capacity;
};

/* The cure is a format for printf. */
void verdict_block(struct verdict *verdict, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));
void verdict_remark(struct verdict *verdict, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));

bool verdict_works(const struct verdict *verdict);
void verdict_print(const struct verdict *verdict, const char *title);
void verdict_free(struct verdict *verdict);

struct program {
    char *path;
    char *probes_in; /* the first file of the program's that has memgc's probes, or NULL */
    enum obstacle obstacle;
    bool uses_libmemgc;
};

/* `name` is a path or a command; a script stands for its interpreter. Exits if it is no program. */
void program_read(struct program *program, const char *name);
void program_free(struct program *program);

void program_check_recording(const struct program *program, struct verdict *verdict);
void program_check_probes(const struct program *program, struct verdict *verdict);

/* Whether the kernel, the installed packages and the user's privileges let a tracer run.
 *
 * Only files are read: nothing is compiled, loaded or mounted. `root` goes before every path, and
 * is "" for this machine.
 */
void machine_check_stap(const char *root, struct verdict *verdict);
void machine_check_bpftrace(const char *root, struct verdict *verdict);

#endif
