#include "tools/analysis/verdicts/verdict.h"

#include "trace/facts.h"

#include <math.h>

/* What suspects cost beyond their own bytes, in headers and rounding. */
#define OVERHEAD_SHARE 0.2
#define LEAST_SECONDS 0.75

/* Takes up to `bytes` out of one place of the rest, and returns what is left of them. */
static double explain(struct verdict *verdict, enum rss_place where, double bytes)
{
    double taken = fmin(bytes, verdict->rest[where]);
    verdict->rest[where] -= taken;
    verdict->explained_bytes += taken;
    return bytes - taken;
}

static void divide_growth(struct verdict *verdict)
{
    double *rest = verdict->rest;
    memcpy(rest, verdict->growth.places, sizeof verdict->rest);
    explain(verdict, PLACE_OLD_PAGES,
            explain(verdict, PLACE_SAMPLED, verdict->heap.suspected.bytes));
    if (verdict->mapping_suspects > 0) {
        double left = explain(verdict, PLACE_MAPPINGS, verdict->mappings.suspected.bytes);
        explain(verdict, PLACE_UNKNOWN, explain(verdict, PLACE_FILES, left));
    } else if (verdict->summary->unseen_heap_count > 0) {
        rest[PLACE_UNKNOWN] += rest[PLACE_MAPPINGS];
        rest[PLACE_MAPPINGS] = 0;
    }
    /* A mapped file's pages become resident as it is read, and that is no leak. */
    verdict->read_bytes = fmin(verdict->growth.cached_bytes, rest[PLACE_FILES]);
    rest[PLACE_FILES] -= verdict->read_bytes;
    verdict->unexplained_bytes =
        fmax(verdict->growth.bytes - verdict->explained_bytes - verdict->read_bytes, 0);
    for (enum rss_place where = 0; where < RSS_PLACES; where++)
        if (rest[where] > rest[verdict->rest_place])
            verdict->rest_place = where;
    /* The allocator and the kernel measure these two, so the suspects' error is not in them. */
    bool is_measured = verdict->rest_place == PLACE_FREE || verdict->rest_place == PLACE_STACKS;
    double allowance = is_measured ? 0
                                   : weight_error(&verdict->heap.suspected) +
                                         OVERHEAD_SHARE * verdict->explained_bytes;
    verdict->rest_matters = verdict->unexplained_bytes >= fmax(LEAST_GROWTH_BYTES, allowance);
}

/* Whether the first finding did, by more than an all-clear admits that it may miss. */
static bool grew_in_brief_process(const struct verdict *verdict)
{
    const struct growth *first = verdict->heap.count ? &verdict->heap.items->growth : NULL;
    return first && first->kind == GROWTH_ENDED &&
           first->weight.bytes >=
               fmin(fmax(verdict->heap.least_bytes, LEVEL_BYTES), LEAST_GROWTH_BYTES);
}

/* One process's growth is excused only if it is small: a leak also stops when the load does. */
static bool has_settled(const struct verdict *verdict)
{
    if (verdict->rest_place == PLACE_PROCESSES || verdict->rest_place == PLACE_COPIES)
        return verdict->growth.run_has_settled;
    return verdict->growth.level_us > 0 && verdict->unexplained_bytes < 2 * LEAST_GROWTH_BYTES;
}

/* Why growth that no suspect explains may be innocent, if there is a reason. */
static enum doubt find_excuse(const struct verdict *verdict)
{
    const struct growth *first = verdict->heap.count ? &verdict->heap.items->growth : NULL;
    if ((first && first->kind == GROWTH_IMPORT) ||
        (verdict->rest_matters && verdict_seconds(verdict) < LEAST_SECONDS))
        return DOUBT_SHORT_RUN;
    return verdict->rest_matters && has_settled(verdict) ? DOUBT_SETTLED : DOUBT_NONE;
}

/* After an attach, a full cache seems to grow as it turns over. But it frees no more than it
 * allocates, so it does not lower the allocator's total. */
static bool may_be_full_cache(const struct verdict *verdict)
{
    return verdict->summary->endings.attached_files > 0 &&
           verdict->growth.drained_bytes < verdict->replaced_bytes / 4;
}

static enum doubt find_doubt(const struct verdict *verdict, const struct rss_account *rss)
{
    const struct endings *endings = &verdict->summary->endings;
    bool is_filtered = verdict->summary->lacks_blocks;
    const struct growth *first = verdict->heap.count ? &verdict->heap.items->growth : NULL;
    if (first && first->kind >= GROWTH_FEW_SAMPLES)
        return DOUBT_SITES;
    if (grew_in_brief_process(verdict) || verdict->heap.brief.bytes >= LEAST_GROWTH_BYTES)
        return DOUBT_ENDED_PROCESS;
    if (verdict->rest_matters)
        return is_filtered ? DOUBT_FILTERS : DOUBT_LIVE_BLOCKS;
    if (verdict->replaced_bytes >= LEAST_GROWTH_BYTES && !may_be_full_cache(verdict))
        return DOUBT_REPLACED;
    if (verdict->growth.unmapped_bytes >= LEAST_GROWTH_BYTES)
        return DOUBT_MEMORY_FILES;
    if (verdict->summary->unseen_heap_count > 0 || (rss && rss_unseen_bytes(rss) > 0))
        return DOUBT_UNSEEN_HEAP;
    if (endings_missing_processes(endings) > 0)
        return DOUBT_UNRECORDED;
    if (verdict->heap.verdict == LEAKS_TOO_LITTLE_DATA)
        return is_filtered ? DOUBT_FILTERS : DOUBT_FEW_SAMPLES;
    return DOUBT_NONE;
}

static bool was_left_running(const struct endings *endings)
{
    return endings->attached_files > 0 && endings->counts[ENDING_UNKNOWN] > 0;
}

/* How to see what holds some blocks, or else who allocated them. */
static enum next_step step_to_snapshot(const struct verdict *verdict)
{
    if (verdict->summary->growing_files > 0)
        return NEXT_TAKE_SNAPSHOT;
    const struct endings *endings = &verdict->summary->endings;
    if (was_left_running(endings))
        return NEXT_SEARCH_PROCESS;
    return endings->attached_files == 0 && endings_would_gain_by_paths(endings) ? NEXT_RECORD_PATHS
                                                                                : NEXT_LIVE_CALLERS;
}

/* No trend tells a leak in the warm-up from a table that was loaded then. Its holder does. */
static enum next_step step_for_warm_up(const struct verdict *verdict)
{
    if (verdict->heap.warm_up_bytes < 2 * LEAST_GROWTH_BYTES)
        return NEXT_NOTHING;
    return verdict->heap.is_searched ? NEXT_READ_SNAPSHOT : step_to_snapshot(verdict);
}

static enum next_step step_for_suspect(const struct verdict *verdict)
{
    const struct leak_finding *first = verdict->heap.items;
    if (verdict->names_mapping || verdict->heap.is_of_mappings)
        return NEXT_MAPPING_CALLERS;
    if (leak_finding_is_searched(first))
        return NEXT_READ_SNAPSHOT;
    if (verdict->freed_at_exit)
        return NEXT_PEAK_CALLERS;
    return first->can_be_searched ? step_to_snapshot(verdict) : NEXT_LIVE_CALLERS;
}

static enum next_step step_for_rest(const struct verdict *verdict)
{
    bool is_attached = verdict->summary->endings.attached_files > 0;
    switch (verdict->rest_place) {
    case PLACE_SAMPLED:
        return NEXT_RECORD_LONGER;
    case PLACE_UNSAMPLED:
        return is_attached ? NEXT_RECORD_FROM_START : NEXT_ASK_DOCTOR;
    case PLACE_OLD_PAGES:
        if (was_left_running(&verdict->summary->endings))
            return NEXT_SEARCH_PROCESS;
        return is_attached ? NEXT_RECORD_FROM_START : NEXT_PEAK_CALLERS;
    case PLACE_FREE:
        return NEXT_PEAK_CALLERS;
    case PLACE_STACKS:
        return NEXT_LIST_THREADS;
    case PLACE_MAPPINGS:
        return NEXT_MAPPING_CALLERS;
    case PLACE_PROCESSES:
        return NEXT_LIST_PROCESSES;
    case PLACE_COPIES:
        return NEXT_WRITE_LESS;
    case PLACE_UNKNOWN:
        if (verdict->unrecorded_program)
            return NEXT_READ_WARNING;
        if (verdict->summary->unseen_heap_count > 0)
            return NEXT_OTHER_PROFILER;
        return is_attached ? NEXT_RECORD_FROM_START : NEXT_LIST_MAPPINGS;
    default:
        return NEXT_LIST_MAPPINGS;
    }
}

static enum next_step step_for_missing(const struct endings *endings)
{
    for (size_t i = 0; i < endings->unrecorded_count; i++)
        if (strstr(endings->unrecorded[i].reason, UNRECORDED_ADD_CHILDREN))
            return NEXT_RECORD_CHILDREN;
    if (endings->removed_traces > 0)
        return NEXT_RAISE_MAX_SIZE;
    /* A launch takes in processes that refuse an attach. */
    return endings->attached_files > 0 ? NEXT_RECORD_FROM_START : NEXT_ASK_DOCTOR;
}

/* They do not where nothing happens, or where nearly all is sampled already. */
static bool more_samples_would_help(const struct verdict *verdict)
{
    bool is_idle = verdict->summary->weights[MEASURE_ALLOCATED].samples == 0 ||
                   (verdict->growth.is_known && verdict->growth.bytes < LEVEL_BYTES);
    return !is_idle && verdict->heap.least_bytes > LEVEL_BYTES;
}

static enum next_step step_for_doubt(const struct verdict *verdict)
{
    switch (verdict->doubt) {
    case DOUBT_NONE:
        return step_for_warm_up(verdict);
    case DOUBT_MEMORY_FILES:
        return NEXT_LIST_FILES;
    case DOUBT_JOB:
        return verdict->mappings.gains.bytes > verdict->heap.gains.bytes ? NEXT_MAPPING_CALLERS
                                                                         : NEXT_PEAK_CALLERS;
    case DOUBT_SITES:
        if (verdict->heap.items->growth.kind == GROWTH_RECENT)
            return NEXT_RAISE_MAX_SIZE;
        return NEXT_RECORD_LONGER;
    case DOUBT_FILTERS:
        return NEXT_DROP_FILTERS;
    case DOUBT_ENDED_PROCESS:
        return NEXT_ONE_PROCESS;
    case DOUBT_UNSEEN_HEAP:
        return verdict->summary->unseen_heap_count > 0 ? NEXT_OTHER_PROFILER : NEXT_ASK_DOCTOR;
    case DOUBT_UNRECORDED:
        return step_for_missing(&verdict->summary->endings);
    case DOUBT_FEW_SAMPLES:
        return more_samples_would_help(verdict) ? NEXT_RAISE_RATE : NEXT_RECORD_LONGER;
    default:
        return NEXT_RECORD_LONGER;
    }
}

static uint64_t process_for_doubt(const struct verdict *verdict)
{
    if (verdict->doubt == DOUBT_ENDED_PROCESS)
        return grew_in_brief_process(verdict) ? verdict->heap.items->pids[0]
                                              : verdict->heap.brief.pid;
    return verdict->next == NEXT_RECORD_CHILDREN ? verdict->summary->endings.items->pid
                                                 : verdict->pid;
}

static double add_up_replaced(const struct leak_findings *found)
{
    double bytes = 0;
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].growth.kind == GROWTH_LEVEL)
            bytes += found->items[i].growth.weight.bytes;
    return bytes;
}

struct verdict verdict_reach(const struct analysis *analysis, const struct leaks *heap,
                             const struct leaks *mappings, const struct rss_account *rss)
{
    struct verdict verdict = {.heap = leaks_find(heap), .summary = &analysis->summary};
    verdict.growth = verdict.heap.resident;
    if (mappings)
        verdict.mappings = leaks_find(mappings);
    bool is_job = job_acquit(&verdict);
    /* A runtime's heap is made of mappings too, and where it asks for more is no suspect. */
    if (analysis->summary.unseen_heap_count == 0)
        verdict.mapping_suspects = verdict.mappings.suspects;
    if (rss)
        rss_growth_add_run(&verdict.growth, &rss->growth);
    divide_growth(&verdict);
    verdict.replaced_bytes = add_up_replaced(&verdict.heap);
    verdict.pid = verdict.heap.most_grown_pid;
    verdict.unrecorded_program =
        endings_unrecorded_program(&analysis->summary.endings, verdict.pid);
    double by_heap = verdict.growth.places[PLACE_SAMPLED] - verdict.rest[PLACE_SAMPLED];
    verdict.names_mapping = verdict.mapping_suspects > 0 &&
                            (verdict.heap.suspects == 0 || verdict.explained_bytes > 2 * by_heap);
    bool rest_is_unseen = verdict.rest_matters && verdict.rest_place != PLACE_SAMPLED;
    enum doubt excuse = is_job ? DOUBT_JOB : find_excuse(&verdict);

    if (verdict.heap.suspects > 0 || verdict.names_mapping) {
        const struct leak_finding *first = verdict.heap.items;
        verdict.kind = LEAKS_SUSPECTED;
        verdict.freed_at_exit =
            !verdict.names_mapping && first->freed_at_exit_bytes > first->growth.weight.bytes / 2;
        bool rest_is_most = rest_is_unseen && verdict.unexplained_bytes > verdict.explained_bytes;
        verdict.next = rest_is_most ? step_for_rest(&verdict) : step_for_suspect(&verdict);
    } else if (rest_is_unseen && !excuse) {
        verdict.kind = LEAKS_UNSEEN_GROWTH;
        verdict.next = step_for_rest(&verdict);
    } else {
        verdict.doubt = excuse ?: find_doubt(&verdict, rss);
        verdict.kind = verdict.doubt ? LEAKS_TOO_LITTLE_DATA : LEAKS_NONE;
        verdict.next = step_for_doubt(&verdict);
        verdict.pid = process_for_doubt(&verdict);
    }
    return verdict;
}

const struct leak_finding *verdict_finding(const struct verdict *verdict, size_t index,
                                           bool *is_mapping)
{
    size_t first_mapping = verdict->names_mapping ? 0 : verdict->heap.suspects;
    *is_mapping = index >= first_mapping && index < first_mapping + verdict->mapping_suspects;
    if (*is_mapping)
        return &verdict->mappings.items[index - first_mapping];
    return &verdict->heap.items[index < first_mapping ? index : index - verdict->mapping_suspects];
}

void verdict_free(struct verdict *verdict)
{
    leak_findings_free(&verdict->heap);
    leak_findings_free(&verdict->mappings);
}
