#include "tools/analysis/pause_stats.h"

#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { PRECISION_BITS = 7 };

static void block_promoted(void *context, const struct block *block)
{
    struct pause_stats *pauses = context;
    group_id group = groups_of_row(pauses->groups, block->row);
    uint32_t number = map_get(&pauses->pending_index, group);
    if (number == 0) {
        number = ++pauses->pending_count;
        GROW(pauses->pending, pauses->pending_capacity, number);
        pauses->pending[number - 1] = (struct ranked){.group = group};
        map_set(&pauses->pending_index, group, number);
    }
    weight_add(&pauses->pending[number - 1].weight, &block->weight);
}

static void forget_pending(void *context)
{
    struct pause_stats *pauses = context;
    while (pauses->pending_count > 0)
        map_take(&pauses->pending_index, pauses->pending[--pauses->pending_count].group);
}

static struct long_pause blame(struct pause_stats *pauses, const struct memgc_trace_pause *pause)
{
    struct long_pause blamed = {
        .pause = *pause,
        .thread = analysis_thread(pauses->analysis, pause->thread),
        .promoted_bytes = (double)pause->promoted_words * pauses->analysis->file.info.word_bits / 8,
    };
    blamed.pause.cause = intern_text(&pauses->causes, pause->cause);
    ranked_sort(pauses->pending, pauses->pending_count, ORDER_BYTES);
    for (size_t i = 0; i < pauses->pending_count; i++) {
        blamed.sampled_bytes += pauses->pending[i].weight.bytes;
        if (i < SITES_PER_PAUSE)
            blamed.sites[blamed.site_count++] = pauses->pending[i];
    }
    return blamed;
}

static void add_pause(struct pause_stats *pauses, const struct memgc_trace_pause *pause)
{
    struct pause_kind *kind = &pauses->kinds[pause->kind];
    histogram_add(&kind->durations_ns, PRECISION_BITS, pause->duration_ns, 1);
    kind->total_ns += (double)pause->duration_ns;

    size_t place = kind->longest_count;
    while (place > 0 && kind->longest[place - 1].pause.duration_ns < pause->duration_ns)
        place--;
    if (place == pauses->limit)
        return;
    kind->longest_count = MIN(kind->longest_count + 1, pauses->limit);
    memmove(&kind->longest[place + 1], &kind->longest[place],
            (kind->longest_count - 1 - place) * sizeof *kind->longest);
    kind->longest[place] = blame(pauses, pause);
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_PAUSE)
        add_pause(context, &event->pause);
    if (event->kind == MEMGC_TRACE_PAUSE || event->kind == MEMGC_TRACE_WINDOW)
        forget_pending(context);
}

void pause_stats_observe(struct pause_stats *pauses, struct analysis *analysis,
                         struct groups *groups, size_t limit)
{
    static const struct observer observer = {
        .extra_event = extra_event, .block_promoted = block_promoted, .file_ended = forget_pending};
    *pauses = (struct pause_stats){.analysis = analysis, .groups = groups, .limit = limit};
    for (int k = 0; k < PAUSE_KINDS; k++)
        pauses->kinds[k].longest = must_alloc(limit, sizeof(struct long_pause));
    analysis_observe(analysis, &observer, pauses);
}

void pause_stats_free(struct pause_stats *pauses)
{
    for (int k = 0; k < PAUSE_KINDS; k++) {
        free(pauses->kinds[k].longest);
        histogram_free(&pauses->kinds[k].durations_ns);
    }
    free(pauses->pending);
    map_free(&pauses->pending_index);
    interner_free(&pauses->causes);
}

double pause_stats_share_of_run(const struct pause_stats *pauses, double ns)
{
    double run_ns = 1000.0 * (double)pauses->analysis->summary.collected_us;
    return ns > 0 ? ns / fmax(run_ns, ns) : 0;
}
