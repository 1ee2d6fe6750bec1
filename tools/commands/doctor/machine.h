/* Whether the kernel, the installed packages and the user's privileges let a tracer run.
 *
 * Only files are read: nothing is compiled, loaded or mounted. `root` goes before every path, and
 * is "" for this machine.
 */
#ifndef TOOLS_COMMANDS_DOCTOR_MACHINE_H
#define TOOLS_COMMANDS_DOCTOR_MACHINE_H

#include "tools/commands/doctor/verdict.h"

void machine_check_stap(const char *root, struct verdict *verdict);
void machine_check_bpftrace(const char *root, struct verdict *verdict);

#endif
