/* Finds the shared libraries of an ELF file as glibc's loader would, without running either. */
#ifndef TOOLS_ELF_LIBRARIES_H
#define TOOLS_ELF_LIBRARIES_H

#include "tools/elf/binary.h"

/* Calls `visit` once for each library that `program` needs, directly or not, in the order of
 * loading. `library` is NULL if none of that name was found, and is closed afterwards. */
void libraries_visit(const struct binary *program,
                     void (*visit)(const char *name, const struct binary *library, void *context),
                     void *context);

#endif
