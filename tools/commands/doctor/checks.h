/* What memgc doctor looks at: the program and the machine, and its diagnoses on them. */
#ifndef TOOLS_COMMANDS_DOCTOR_CHECKS_H
#define TOOLS_COMMANDS_DOCTOR_CHECKS_H

#include "tools/elf/executable.h"
#include "tools/elf/heap_signs.h"

#include <stdbool.h>
#include <stddef.h>

enum severity { SEVERITY_NOTE, SEVERITY_LIMITS, SEVERITY_BLOCKS };

struct diagnosis_item {
    enum severity severity;
    char *problem;
    char *cure; /* may have several lines */
};

/* Start from zeros. */
struct diagnosis {
    struct diagnosis_item *items;
    size_t count;
    size_t capacity;
};

/* The cure is a format for printf. */
void diagnosis_block(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));
void diagnosis_limit(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));
void diagnosis_remark(struct diagnosis *diagnosis, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));

bool diagnosis_works(const struct diagnosis *diagnosis);
void diagnosis_print(const struct diagnosis *diagnosis, const char *title);
void diagnosis_free(struct diagnosis *diagnosis);

struct program {
    char *path;
    char *probes_in; /* the first file of the program's that has memgc's probes, or NULL */
    enum obstacle obstacle;
    bool uses_libmemgc;
    heap_set unseen_heaps;
    char *other_malloc; /* the first library other than libc that defines malloc, or NULL */
};

/* `name` is a path or a command; a script stands for its interpreter. Exits if it is no program. */
void program_read(struct program *program, const char *name);
void program_free(struct program *program);

void program_check_recording(const struct program *program, struct diagnosis *diagnosis);
void program_check_snapshots(const struct program *program, struct diagnosis *diagnosis);
void program_check_probes(const struct program *program, struct diagnosis *diagnosis);
void heaps_check(heap_set unseen, struct diagnosis *diagnosis);

/* Whether the kernel, the installed packages and the user's privileges let a tracer run.
 *
 * Only files are read: nothing is compiled, loaded or mounted. `root` goes before every path, and
 * is "" for this machine.
 */
void system_check_stap(const char *root, struct diagnosis *diagnosis);
void system_check_bpftrace(const char *root, struct diagnosis *diagnosis);

#endif
