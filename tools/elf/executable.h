/* What the kernel and the loader will make of a command. Files are read, and never run. */
#ifndef TOOLS_ELF_EXECUTABLE_H
#define TOOLS_ELF_EXECUTABLE_H

#include "tools/elf/binary.h"

/* The file that a path or a command stands for, as a new string. For a script, its interpreter. */
char *executable_find(const char *name);

/* What keeps memgc's library from being preloaded into a program. */
enum obstacle {
    OBSTACLE_NONE, /* that the file shows */
    OBSTACLE_PRIVILEGES,
    OBSTACLE_PROCESSOR,
    OBSTACLE_STATIC,
    OBSTACLE_GO, /* which is static too, but has another cure */
    OBSTACLE_MUSL,
    OBSTACLE_OLD_LIBC,
};

enum obstacle executable_obstacle(const char *path);
/* Phrases for the user. The problem is to follow "it" or "the program". */
const char *obstacle_problem(enum obstacle obstacle);
const char *obstacle_cure(enum obstacle obstacle);

bool executable_is_foreign(const struct binary *binary);
/* Whether it is glibc's dynamic loader, which ldd runs as a program. */
bool executable_is_loader(const char *path);

/* Finds the shared libraries of an ELF file as glibc's loader would, without running either. */

/* Calls `visit` once for each library that `program` needs, directly or not, in the order of
 * loading. `library` is closed afterwards. Warns of each that is not found. */
void libraries_visit(const struct binary *program,
                     void (*visit)(const struct binary *library, void *context), void *context);

#endif
