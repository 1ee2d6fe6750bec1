/* What a program's file says about the ways in which it can be watched. It is read, not run. */
#ifndef TOOLS_COMMANDS_DOCTOR_PROGRAM_H
#define TOOLS_COMMANDS_DOCTOR_PROGRAM_H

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

#endif
