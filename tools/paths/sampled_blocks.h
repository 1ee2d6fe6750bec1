/* The sampled blocks of a heap, read from the table that memgc's library keeps in the process. */
#ifndef TOOLS_PATHS_SAMPLED_BLOCKS_H
#define TOOLS_PATHS_SAMPLED_BLOCKS_H

#include "channel/heap_directory.h"
#include "tools/target/target.h"

struct sampled_blocks {
    struct sampled_block {
        uint64_t address, token;
        uint32_t shape; /* for whoever names its path */
    } * items;          /* by address */
    size_t count, capacity;
};

/* Reads a running process. Returns true if the table has samples, or cannot be read. */
bool sampled_blocks_exist(pid_t pid, const struct sample_table *table);

/* Adds the table's own memory to `tables`. Returns false if it cannot be read. */
bool sampled_blocks_read(struct sampled_blocks *samples, struct target *target,
                         const struct sample_table *table, struct spans *tables);
void sampled_blocks_free(struct sampled_blocks *samples);

#endif
