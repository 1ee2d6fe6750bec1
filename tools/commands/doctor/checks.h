/* What memgc doctor looks at: the program, and the machine. */
#ifndef TOOLS_COMMANDS_DOCTOR_CHECKS_H
#define TOOLS_COMMANDS_DOCTOR_CHECKS_H

#include "tools/commands/doctor/verdict.h"

struct program {
    char *path;
    char *probes_in; /* the first file of the program's that has memgc's probes, or NULL */
    bool is_dynamic;
    bool is_foreign; /* built for another kind of processor */
    bool raises_privileges;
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
