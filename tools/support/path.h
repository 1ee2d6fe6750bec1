/* Finds files by their names. */
#ifndef TOOLS_SUPPORT_PATH_H
#define TOOLS_SUPPORT_PATH_H

#include <stddef.h>
#include <stdint.h>

/* The path of a command as a shell would find it, in a new string; or NULL. `root` goes before each
 * folder of PATH, is left out of the result, and is "" for this machine. */
char *path_find_command(const char *root, const char *name);

/* The files that are named as the traces of further processes are, PATH.PID and PATH.PID.N. */
struct siblings {
    char **paths;
    size_t count;
    uint64_t bytes;
};

struct siblings path_find_siblings(const char *path);
void siblings_free(struct siblings *siblings);

#endif
