/* Finds files by their names. */
#ifndef TOOLS_SUPPORT_PATH_H
#define TOOLS_SUPPORT_PATH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the folder of `record --output-dir`, and in the folder of each of its runs. */
#define RUN_LATEST_LINK "latest"
#define RUN_FIRST_TRACE "memgc.ctf"
/* Begins the name of a copy that the flight recorder is making. FILE* does not match it. */
#define TRACE_DRAFT_PREFIX ".memgc-"

/* A new string. */
char *path_join(const char *folder, const char *name);

/* The real path of a file that is named relative to this command's folder, or NULL. */
char *path_beside_command(const char *relative);

/* The real path of a file that is installed in PKGLIBDIR, even if the prefix has been moved; or
 * NULL. In a build tree it is in `build_folder`, which is relative to the command's. */
char *path_find_own_file(const char *build_folder, const char *name);

/* The path of a command as a shell would find it, in a new string; or NULL. `root` goes before each
 * folder of PATH, is left out of the result, and is "" for this machine. */
char *path_find_command(const char *root, const char *name);

/* What compressors add to a name. NULL ends the list. */
extern const char *const path_compressed_extensions[];
/* The name without any of those, in a new string. */
char *path_uncompressed(const char *path);

/* The files that are named as the traces of further processes are, PATH.PID and PATH.PID.N, in
 * the order of those numbers. */
struct siblings {
    char **paths;
    size_t count;
    uint64_t bytes;
};

bool path_is_sibling(const char *name, const char *first);
/* `extension` follows the numbers, and may be empty. */
struct siblings path_find_siblings(const char *path, const char *extension);
void siblings_free(struct siblings *siblings);

#endif
