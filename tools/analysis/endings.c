#include "tools/analysis/endings.h"

#include "tools/analysis/analysis.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <stdlib.h>
#include <string.h>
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

void endings_add_unrecorded(struct endings *endings, uint64_t pid, const char *text)
{
    const char *end = strrchr(text, '\n');
    APPEND(endings->unrecorded, endings->unrecorded_count, endings->unrecorded_capacity,
           (struct unrecorded_process){pid, must(strndup(text, end ? (size_t)(end - text) : 0)),
                                       must_strdup(end ? end + 1 : text)});
}

const char *endings_unrecorded_program(const struct endings *endings, uint64_t pid)
{
    for (size_t i = 0; pid != 0 && i < endings->unrecorded_count; i++)
        if (endings->unrecorded[i].pid == pid && *endings->unrecorded[i].program)
            return endings->unrecorded[i].program;
    return NULL;
}

void endings_add_file(struct endings *endings, const struct analysis *analysis, bool picked)
{
    struct ending ending = find_ending(analysis);
    APPEND(endings->items, endings->count, endings->capacity, ending);
    endings->counts[ending.kind]++;
    endings->attached_files += analysis_fact(analysis, FACT_ATTACHED) != NULL;
    endings->had_paths |= analysis_fact(analysis, FACT_PATHS_AT_EXIT) != NULL;
    if (picked) {
        endings->unrecorded_processes = endings->unrecorded_count;
        return;
    }
    endings->unrecorded_processes +=
        raise_count(&endings->unrecorded_by_run, analysis, FACT_UNRECORDED);
    endings->removed_traces += raise_count(&endings->removed_by_run, analysis, FACT_REMOVED);
}

void endings_free(struct endings *endings)
{
    free(endings->items);
    for (size_t i = 0; i < endings->unrecorded_count; i++) {
        free(endings->unrecorded[i].program);
        free(endings->unrecorded[i].reason);
    }
    free(endings->unrecorded);
    map_free(&endings->unrecorded_by_run);
    map_free(&endings->removed_by_run);
}
