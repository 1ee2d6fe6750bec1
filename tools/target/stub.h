/* The little code of memgc's that a thread of another process runs: see machine_stub(). It is
 * written into the padding after the code of a module that is never unloaded. */
#ifndef TOOLS_TARGET_STUB_H
#define TOOLS_TARGET_STUB_H

#include "tools/target/modules.h"

/* Where it goes, or 0 if there is no room. Only the first call for a list reads any file. */
uint64_t stub_address(const struct modules *modules);

/* Writes it through a stopped thread, unless it is there already. */
bool stub_place(pid_t id, uint64_t address);

#endif
