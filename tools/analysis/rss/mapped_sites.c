#include "tools/analysis/rss/mapped_sites.h"

#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>
#include <stdlib.h>

/* Mappings matter from this size, and this share of the largest resident set. */
#define LEAST_BYTES (1024.0 * 1024)
#define LEAST_SHARE 0.1

static struct mapped_site *site_of(struct mapped_sites *sites, uint32_t row)
{
    group_id id = groups_of_row(&sites->groups, row);
    GROW(sites->by_group, sites->capacity, id + 1);
    sites->by_group[id].group = id;
    return &sites->by_group[id];
}

static void resident_changed(void *context, uint32_t row, double bytes)
{
    struct mapped_site *site = site_of(context, row);
    site->file_resident_bytes += bytes;
    site->most_resident_bytes = fmax(site->most_resident_bytes, site->file_resident_bytes);
}

static void block_ended(void *context, const struct block *block)
{
    struct mapped_sites *sites = context;
    if (!block->died && !sites->groups.analysis->file.process->ended_early)
        weight_add(&site_of(sites, block->row)->reserved, &block->weight);
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct mapped_sites *sites = context;
    if (event->kind == MEMGC_TRACE_USAGE) {
        sites->most_rss_bytes = fmax(sites->most_rss_bytes, usage_resident_bytes(&event->usage));
    } else if (event->kind == MEMGC_TRACE_FACT &&
               strcmp(event->fact.key, FACT_MAPPINGS_RESIDENT) == 0) {
        sites->resident_is_known = true;
        sites->most_resident_bytes = fmax(sites->most_resident_bytes, (double)event->fact.number);
    }
}

static void file_ended(void *context)
{
    struct mapped_sites *sites = context;
    for (struct mapped_site *site = sites->by_group;
         site && site < sites->by_group + sites->capacity; site++) {
        /* Less than a byte is what is left of rounding. */
        if (!sites->groups.analysis->file.process->ended_early && site->file_resident_bytes >= 1)
            site->resident_bytes += site->file_resident_bytes;
        site->file_resident_bytes = 0;
    }
}

void mapped_sites_observe(struct mapped_sites *sites, struct analysis *analysis,
                          bool analysis_is_mapped, const struct groups *like)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_ended = block_ended,
                                             .resident_changed = resident_changed,
                                             .file_ended = file_ended};
    *sites = (struct mapped_sites){0};
    if (!analysis_is_mapped)
        analysis = sites->follower = analysis_of_mappings(analysis);
    sites->groups = (struct groups){
        .analysis = analysis, .grouping = like->grouping, .label_key = like->label_key};
    sites->leaks = leaks_observe(analysis, &sites->groups);
    analysis_observe(analysis, &observer, sites);
}

void mapped_sites_free(struct mapped_sites *sites)
{
    leaks_destroy(sites->leaks);
    groups_free(&sites->groups);
    free(sites->by_group);
    if (sites->follower)
        analysis_destroy(sites->follower);
}

static int compare_sites(const void *left, const void *right)
{
    const struct mapped_site *a = left, *b = right;
    int order = COMPARE(b->most_resident_bytes, a->most_resident_bytes);
    return order ?: COMPARE(b->reserved.bytes, a->reserved.bytes) ?: COMPARE(a->group, b->group);
}

struct mapped_site *mapped_sites_rank(struct mapped_sites *sites, size_t *count)
{
    groups_add_up(&sites->groups);
    struct mapped_site *list = must_alloc(sites->capacity, sizeof *list);
    *count = 0;
    for (size_t i = 0; i < sites->capacity; i++)
        if (sites->by_group[i].reserved.samples > 0 || sites->by_group[i].most_resident_bytes > 0)
            list[(*count)++] = sites->by_group[i];
    SORT(list, *count, compare_sites);
    return list;
}

bool mapped_sites_matter(const struct mapped_sites *sites)
{
    /* What was never measured may all be resident. */
    double bytes = sites->resident_is_known
                       ? sites->most_resident_bytes
                       : sites->groups.analysis->summary.weights[MEASURE_LIVE].bytes;
    return bytes >= fmax(LEAST_BYTES, LEAST_SHARE * sites->most_rss_bytes);
}
