/* A target for an ELF core file: the kernel's, gcore's or core_write()'s.
 *
 * A core lacks its modules' code and constants, which are read from their files. It also lacks the
 * names of threads and the data of epoll events, and its vector registers are not read.
 */
#ifndef TOOLS_TARGET_CORE_TARGET_H
#define TOOLS_TARGET_CORE_TARGET_H

#include "tools/target/target.h"

/* Returns NULL and sets *target, or returns a new string that says why it could not. It takes the
 * descriptor over either way. `modules` is the process's list, which must outlive the target; if it
 * is NULL, the target makes its own from the paths in the core. */
char *core_target_open(int descriptor, struct modules *modules, struct target **target);

#endif
