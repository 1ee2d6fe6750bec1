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

#endif
