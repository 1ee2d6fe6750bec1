/* Chooses how a running process is kept still for a snapshot, within its limits. */
#ifndef TOOLS_TARGET_SNAPSHOT_WAY_H
#define TOOLS_TARGET_SNAPSHOT_WAY_H

#include "tools/target/headroom.h"

#include <stdbool.h>

enum snapshot_way {
    WAY_FORK,     /* a forked copy is read */
    WAY_MEMORY,   /* it is stopped while a core is written to memory */
    WAY_FILE,     /* the same, to a disk */
    WAY_IN_PLACE, /* it is stopped, and read, until the search ends */
};

struct snapshot_needs {
    uint64_t written_bytes; /* private, in memory or in swap */
    uint64_t saved_bytes;   /* shared, of which the searcher keeps a copy */
    uint64_t page_table_bytes;
    uint64_t committed_bytes;  /* that a fork would have promised once more */
    const char *fork_obstacle; /* why it must not be forked, whatever the room; or NULL */
    bool is_exiting;
    bool wants_file;    /* the user has accepted a long stop */
    bool needs_process; /* a core will not do */
};

/* Returns NULL and sets *way, or returns a new string that says what is lacking. */
char *snapshot_way_choose(const struct snapshot_needs *needs, const struct headroom *room,
                          enum snapshot_way *way);

/* The most that the searcher may allocate for itself, or UINT64_MAX. */
uint64_t snapshot_way_allowance(const struct snapshot_needs *needs, const struct headroom *room,
                                enum snapshot_way way);

#endif
