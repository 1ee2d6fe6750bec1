/* What the kernel and the loader will make of a command. Files are read, and never run. */
#ifndef TOOLS_ELF_EXECUTABLE_H
#define TOOLS_ELF_EXECUTABLE_H

#include "tools/elf/binary.h"

/* The file that a path or a command stands for, as a new string. For a script, its interpreter. */
char *executable_find(const char *name);

/* Each of these keeps a library from being preloaded. */
bool executable_raises_privileges(const char *path);
bool executable_is_foreign(const struct binary *binary);
bool executable_is_static(const struct binary *binary);

/* Finds the shared libraries of an ELF file as glibc's loader would, without running either. */

/* Calls `visit` once for each library that `program` needs, directly or not, in the order of
 * loading. `library` is closed afterwards. Warns of each that is not found. */
void libraries_visit(const struct binary *program,
                     void (*visit)(const struct binary *library, void *context), void *context);

#endif
