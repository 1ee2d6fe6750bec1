/* Opens files of code through the processes that run them.
 *
 * A module's path may come to name another build, or nothing, and in another mount namespace it
 * never named the module for us. So a process's files are mapped here as it starts, and held until
 * a stack needs them. That keeps no descriptor. Nothing here is thread-safe.
 */
#ifndef TOOLS_TARGET_MAPPED_FILES_H
#define TOOLS_TARGET_MAPPED_FILES_H

#include "tools/support/map.h"
#include "tools/symbols/debug_files.h"

#include <stdint.h>

/* A file that is held keeps its disk space even after it is deleted. So only this many are held,
 * and the oldest is closed to make room for a new one. */
enum { MAPPED_FILES_CAPACITY = 1024 };

/* Starts as zeros. */
struct mapped_files {
    struct held_file {
        uint64_t device, inode; /* as the process's map gives them */
        bool lacks_build_id;
        struct elf_file file; /* closed once it is taken, or if it could not be opened */
    } files[MAPPED_FILES_CAPACITY];
    size_t added;
    /* From a process and a path to the number, from 1, of a file that has no build id. */
    struct map by_owner;
};

/* Opens the files of code that the process has now, but for those that are known. */
void mapped_files_hold(struct mapped_files *files, pid_t pid);

/* Gives the caller the file of the module that the process has, or had, at `address`. It is a
 * regular file with that build id. Leaves *found closed if there is none, or it was taken before.
 * Its status may then still give the inode, which tells apart builds that have no id. */
void mapped_files_take(struct mapped_files *files, pid_t pid, uint64_t address, const char *path,
                       struct build_id id, struct elf_file *found);

#endif
