#include "tools/analysis/heap_contents.h"

#include "tools/support/memory.h"

#include <math.h>

static void totals_add(struct named_totals *totals, const struct named_total *more)
{
    size_t name_bytes = strlen(more->name) + 1, bytes = name_bytes + strlen(more->remark);
    char *key = must_alloc(bytes + 1, 1);
    stpcpy(mempcpy(key, more->name, name_bytes), more->remark);
    uint32_t number = intern(&totals->keys, key, bytes);
    free(key);
    if (number == totals->count) {
        const char *name = interned_key(&totals->keys, number);
        APPEND(totals->items, totals->count, totals->capacity,
               (struct named_total){.name = name, .remark = name + name_bytes});
    }
    weight_add(&totals->items[number].weight, &more->weight);
    totals->items[number].structures += more->structures;
}

static void totals_merge(struct named_totals *all, const struct named_totals *more)
{
    for (size_t i = 0; i < more->count; i++)
        totals_add(all, &more->items[i]);
}

static int compare_totals(const void *left, const void *right)
{
    const struct named_total *a = left, *b = right;
    return COMPARE(b->weight.bytes, a->weight.bytes)
               ?: strcmp(a->name, b->name) ?: strcmp(a->remark, b->remark);
}

static void totals_rank(struct named_totals *totals)
{
    SORT(totals->items, totals->count, compare_totals);
}

static void totals_free(struct named_totals *totals)
{
    free(totals->items);
    interner_free(&totals->keys);
    *totals = (struct named_totals){0};
}

static void add_holder(struct heap_contents *contents, const struct memgc_trace_tally *tally,
                       const struct weight *weight)
{
    bool has_parent = tally->parent > 0 && tally->parent <= contents->numbered_count;
    const struct holder holder = {
        .parent = has_parent ? contents->numbered[tally->parent - 1] : ALL_HOLDERS,
        .step = tally->name,
        .retained = *weight,
        .untyped_bytes = (double)tally->untyped_bytes,
        .is_guess = tally->is_guess,
        .is_shared = tally->is_shared,
    };
    APPEND(contents->numbered, contents->numbered_count, contents->numbered_capacity,
           holders_add(&contents->holders, &holder));
}

static void add_coverage(struct search_coverage *coverage, enum memgc_trace_tally_kind kind,
                         const struct named_total *total)
{
    double *const figures[] = {
        [MEMGC_TRACE_TALLY_RESIDENT] = &coverage->resident,
        [MEMGC_TRACE_TALLY_HEAPS] = &coverage->heaps,
        [MEMGC_TRACE_TALLY_FREE] = &coverage->free,
        [MEMGC_TRACE_TALLY_STACKS] = &coverage->stacks,
        [MEMGC_TRACE_TALLY_DATA] = &coverage->data,
        [MEMGC_TRACE_TALLY_UNSEARCHED] = &coverage->unsearched,
        [MEMGC_TRACE_TALLY_SHARED] = &coverage->shared,
    };
    coverage->processes += kind == MEMGC_TRACE_TALLY_RESIDENT;
    if (kind == MEMGC_TRACE_TALLY_UNSEARCHED_PART)
        totals_add(&coverage->parts, total);
    else
        *figures[kind] += total->weight.bytes;
}

void contents_add_tally(struct heap_contents *contents, const struct memgc_trace_tally *tally,
                        bool is_collected)
{
    const struct weight weight = {.bytes = (double)tally->bytes, .objects = (double)tally->blocks};
    const struct named_total total = {tally->name, tally->remark, weight,
                                      (double)tally->structures};
    switch (tally->kind) {
    case MEMGC_TRACE_TALLY_LIVE:
        contents->is_counted = true;
        weight_add(&contents->live, &weight);
        break;
    case MEMGC_TRACE_TALLY_LOST:
    case MEMGC_TRACE_TALLY_UNREACHED:
        if (is_collected) {
            weight_add(&contents->garbage, &weight);
            total_subtract(&contents->live, &weight);
        } else {
            bool is_lost = tally->kind == MEMGC_TRACE_TALLY_LOST;
            weight_add(is_lost ? &contents->lost : &contents->unreached, &weight);
        }
        break;
    case MEMGC_TRACE_TALLY_HOLDER:
        add_holder(contents, tally, &weight);
        break;
    case MEMGC_TRACE_TALLY_TYPE:
        totals_add(&contents->types, &total);
        break;
    case MEMGC_TRACE_TALLY_LOSS:
        if (!is_collected)
            totals_add(&contents->losses, &total);
        break;
    case MEMGC_TRACE_TALLY_UNTYPED:
        totals_add(&contents->untyped_modules, &total);
        break;
    default:
        if (tally_is_of_coverage(tally))
            add_coverage(&contents->coverage, tally->kind, &total);
    }
}

void contents_add_site(struct heap_contents *contents, group_id site, const struct weight *weight)
{
    if (contents->numbered_count > 0)
        holders_add_site(&contents->holders, contents->numbered[contents->numbered_count - 1], site,
                         weight);
}

void contents_add_sample(struct heap_contents *contents, const char *path, const char *type,
                         group_id site, const struct weight *weight)
{
    weight_add(&contents->live, weight);
    totals_add(&contents->types, &(struct named_total){type, "", .weight = *weight});
    if (path)
        holders_add_site(&contents->holders, holders_add_path(&contents->holders, path, weight),
                         site, weight);
    else
        weight_add(&contents->lost, weight);
}

/* Of an exact weight. */
static struct weight share_of(const struct weight *weight, double share)
{
    return (struct weight){.bytes = weight->bytes * share, .objects = weight->objects * share};
}

void contents_doubt_losses(struct heap_contents *contents, double share, const char *reason)
{
    const struct weight doubted = share_of(&contents->lost, share);
    total_subtract(&contents->lost, &doubted);
    weight_add(&contents->unreached, &doubted);
    if (share < 1)
        return; /* which of the structures they are is not known */

    struct named_totals losses = contents->losses;
    contents->losses = (struct named_totals){0};
    for (size_t i = 0; i < losses.count; i++) {
        if (!*losses.items[i].remark)
            losses.items[i].remark = reason;
        totals_add(&contents->losses, &losses.items[i]);
    }
    totals_free(&losses);
}

void contents_cover_own_heaps(struct heap_contents *contents, const struct memgc_trace_usage *usage)
{
    struct search_coverage *coverage = &contents->coverage;
    struct weight *largest = NULL;
    for (size_t i = 0; i < coverage->parts.count; i++)
        if (!largest || coverage->parts.items[i].weight.bytes > largest->bytes)
            largest = &coverage->parts.items[i].weight;
    double bytes = (double)usage->held_bytes - coverage->heaps - coverage->free;
    if (!largest || bytes <= 0)
        return;
    bytes = fmin(bytes, fmin(largest->bytes, coverage->unsearched));
    double free_bytes = fmin(fmax((double)usage->free_bytes - coverage->free, 0), bytes);
    largest->bytes -= bytes;
    coverage->unsearched -= bytes;
    coverage->heaps += bytes - free_bytes;
    coverage->free += free_bytes;
}

static void merge_coverage(struct search_coverage *all, const struct search_coverage *more)
{
    all->processes += more->processes;
    all->resident += more->resident;
    all->heaps += more->heaps;
    all->free += more->free;
    all->stacks += more->stacks;
    all->data += more->data;
    all->shared += more->shared;
    all->unsearched += more->unsearched;
    for (size_t i = 0; i < more->parts.count; i++)
        if (more->parts.items[i].weight.bytes > 0)
            totals_add(&all->parts, &more->parts.items[i]);
}

void contents_merge(struct heap_contents *all, struct heap_contents *more)
{
    all->is_counted |= more->is_counted;
    weight_add(&all->live, &more->live);
    weight_add(&all->lost, &more->lost);
    weight_add(&all->unreached, &more->unreached);
    weight_add(&all->garbage, &more->garbage);
    free(holders_merge(&all->holders, &more->holders));
    totals_merge(&all->types, &more->types);
    totals_merge(&all->losses, &more->losses);
    totals_merge(&all->untyped_modules, &more->untyped_modules);
    merge_coverage(&all->coverage, &more->coverage);
    contents_free(more);
}

void contents_rank(struct heap_contents *contents)
{
    holders_rank(&contents->holders);
    totals_rank(&contents->types);
    totals_rank(&contents->losses);
    totals_rank(&contents->coverage.parts);
}

void contents_free(struct heap_contents *contents)
{
    holders_free(&contents->holders);
    totals_free(&contents->types);
    totals_free(&contents->losses);
    totals_free(&contents->untyped_modules);
    totals_free(&contents->coverage.parts);
    free(contents->numbered);
    *contents = (struct heap_contents){0};
}
