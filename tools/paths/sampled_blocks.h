/* The sampled blocks of a heap, read from the table that memgc's library keeps in the process. */
#ifndef TOOLS_PATHS_SAMPLED_BLOCKS_H
#define TOOLS_PATHS_SAMPLED_BLOCKS_H

#include "channel/heap_directory.h"
#include "tools/target/target.h"

#define NO_PATH UINT32_MAX
#define NO_LOSS UINT32_MAX

struct sampled_blocks {
    struct sampled_block {
        uint64_t address, token;
        /* Set by heap_summary_make(), to numbers in the summary. */
        uint32_t path;   /* NO_PATH if it is lost; one that is in doubt has the reason */
        uint32_t holder; /* the deepest that retains it, or NO_HOLDER */
        uint32_t loss;   /* NO_LOSS unless no root reaches it */
    } * items;           /* by address */
    size_t count, capacity;
};

/* Adds the table's own memory to `tables`. Returns false if it cannot be read. */
bool sampled_blocks_read(struct sampled_blocks *samples, struct target *target,
                         const struct sample_table *table, struct spans *tables);
void sampled_blocks_free(struct sampled_blocks *samples);

#endif
