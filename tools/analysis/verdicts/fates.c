#include "tools/analysis/verdicts/fates.h"

#include "tools/analysis/analysis.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <stdlib.h>
#include <sys/param.h>

static struct ending find_ending(const struct analysis *analysis)
{
    const struct memgc_trace_info *info = &analysis->file.info;
    struct ending ending = {ENDING_UNKNOWN, 0, info->pid, info->executable};
    const struct fact *fact;
    if ((fact = analysis_fact(analysis, FACT_SIGNAL)))
        ending.kind = ENDING_SIGNAL;
    else if ((fact = analysis_fact(analysis, FACT_EXIT)))
        ending.kind = fact->number == 0 ? ENDING_SUCCESS : ENDING_FAILURE;
    else if (analysis_fact(analysis, FACT_EXEC))
        ending.kind = ENDING_EXEC;
    ending.number = fact ? fact->number : 0;
    return ending;
}

/* Returns by how much the present file raises its run's count. */
static uint32_t raise_count(struct map *by_run, const struct analysis *analysis, const char *key)
{
    const struct fact *run = analysis_fact(analysis, FACT_RUN);
    const struct fact *fact = analysis_fact(analysis, key);
    if (!run || !fact)
        return 0;
    uint32_t known = map_get(by_run, run->number), count = MIN(fact->number, UINT32_MAX);
    if (count <= known)
        return 0;
    map_set(by_run, run->number, count);
    return count - known;
}

void fates_add_file(struct fates *fates, const struct analysis *analysis)
{
    struct ending ending = find_ending(analysis);
    fates->endings = must_grow(fates->endings, &fates->capacity, fates->count + 1, sizeof ending);
    fates->endings[fates->count++] = ending;
    fates->counts[ending.kind]++;
    fates->attached_files += analysis_fact(analysis, FACT_ATTACHED) != NULL;
    fates->unrecorded_processes +=
        raise_count(&fates->unrecorded_by_run, analysis, FACT_UNRECORDED);
    fates->removed_traces += raise_count(&fates->removed_by_run, analysis, FACT_REMOVED);
}

void fates_free(struct fates *fates)
{
    free(fates->endings);
    map_free(&fates->unrecorded_by_run);
    map_free(&fates->removed_by_run);
}
