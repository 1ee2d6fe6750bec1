#include "tools/commands/view/run_snapshot.h"

void run_snapshot_read(struct run_snapshot *snapshot, const struct filter *filter, size_t number,
                       char *const *operands, int count)
{
    snapshot->groups.analysis = snapshot->analysis = analysis_create(filter, ANALYSIS_SITES);
    root_paths_observe(&snapshot->paths, snapshot->analysis, &snapshot->groups);
    snapshot->paths.choice = (struct snapshot_choice){number, filter->narrows_heaps};
    snapshot->outcome = view_read(snapshot->analysis, operands, count);
    root_paths_rank(&snapshot->paths);
}

void run_snapshot_free(struct run_snapshot *snapshot)
{
    root_paths_free(&snapshot->paths);
    groups_free(&snapshot->groups);
    analysis_destroy(snapshot->analysis);
}
