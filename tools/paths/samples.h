/* The sampled blocks of a heap, read from the table that memgc's library keeps in the process. */
#ifndef TOOLS_PATHS_SAMPLES_H
#define TOOLS_PATHS_SAMPLES_H

#include "channel/heap_directory.h"
#include "tools/target/frozen.h"

struct samples {
    struct sample {
        uint64_t address, token;
        uint32_t shape; /* for whoever names its path */
    } * items;          /* by address */
    size_t count, capacity;
};

/* Looks at a process that is running. If it cannot, the answer is yes. */
bool samples_exist(pid_t pid, const struct sample_table *table);

/* Adds the table's own memory to `tables`. Returns false if it cannot be read. */
bool samples_read(struct samples *samples, struct frozen *frozen, const struct sample_table *table,
                  struct spans *tables);
void samples_free(struct samples *samples);

#endif
