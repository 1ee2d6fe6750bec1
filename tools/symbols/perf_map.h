/* Names code that was compiled at run time, from the list that its process keeps in
 * /tmp/perf-PID.map. Each line is a start and a size in hex, and a name.
 *
 * Anybody can write in /tmp, so the file counts only if it is a regular one that belongs to the
 * process's user, and has been written since the process began. Nothing here is thread-safe.
 */
#ifndef TOOLS_SYMBOLS_PERF_MAP_H
#define TOOLS_SYMBOLS_PERF_MAP_H

#include "tools/symbols/ranges.h"

#include <stdbool.h>
#include <sys/types.h>

/* Set the first group. The rest starts as zeros. */
struct perf_map {
    pid_t pid;
    uid_t user;
    time_t began;
    bool may_be_running; /* so /proc knows its present user, and its own view of the path */

    ino_t inode;
    off_t read_bytes;
    struct ranges ranges; /* a value is an index in `names` */
    size_t sorted_count;  /* the later ones are searched one by one */
    char **names;
    size_t name_count, name_capacity;
};

/* The latest name for the address, or NULL. It reads what has been added to the file since the last
 * call. The name lasts until perf_map_free(). */
const char *perf_map_find(struct perf_map *map, uint64_t address);

void perf_map_free(struct perf_map *map);

#endif
