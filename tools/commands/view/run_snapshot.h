/* Reads the snapshots of a run, for the views that show nothing else. */
#ifndef TOOLS_COMMANDS_VIEW_RUN_SNAPSHOT_H
#define TOOLS_COMMANDS_VIEW_RUN_SNAPSHOT_H

#include "tools/analysis/root_paths.h"
#include "tools/commands/view/view.h"

/* Set the grouping, and zero the rest. Once read, it must not move. */
struct run_snapshot {
    struct groups groups;
    struct analysis *analysis;
    struct root_paths paths; /* ranked */
    enum trace_outcome outcome;
};

/* As view_read(). `number` is as in struct snapshot_choice. */
void run_snapshot_read(struct run_snapshot *snapshot, const struct filter *filter, size_t number,
                       char *const *operands, int count);
void run_snapshot_free(struct run_snapshot *snapshot);

#endif
