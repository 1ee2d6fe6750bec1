#include "tools/analysis/verdicts/comparison.h"

#include "tools/support/memory.h"

#include <math.h>

/* The two sides' samples are pooled to estimate the bytes. Otherwise a side with no samples would
 * have no variance, and pass for an exact zero. */
static double noise_of(const struct comparison *diff, const struct change *change)
{
    const struct side *old = &diff->old, *new = &diff->new;
    if (diff->measure == MEASURE_CPU || old->rate == 0 || new->rate == 0)
        return WEIGHT_Z * sqrt(fmax(change->old.variance + change->new.variance, 0));
    double bytes = (change->old.bytes / old->sample_bytes + change->new.bytes / new->sample_bytes) /
                   (1 / old->sample_bytes + 1 / new->sample_bytes);
    double spread = (1 - old->rate) * old->sample_bytes + (1 - new->rate) * new->sample_bytes;
    if (diff->measure == MEASURE_PEAK)
        spread *= PEAK_VARIANCE_FACTOR;
    return WEIGHT_Z * sqrt(fmax(bytes * spread, 0));
}

/* Real changes come before noise, and large ones before small. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    int order = COMPARE(b->significant, a->significant);
    return order ?: COMPARE(fabs(b->growth), fabs(a->growth)) ?: COMPARE(a->group, b->group);
}

static void measure_change(const struct comparison *diff, struct change *change)
{
    change->growth = round(change->new.bytes - change->old.bytes);
    change->noise = noise_of(diff, change);
    change->significant = fabs(change->growth) > change->noise;
}

void comparison_sort(struct comparison *diff)
{
    SORT(diff->changes, diff->count, compare_changes);
    diff->complete = true;
}

static void rank_changes(struct comparison *diff)
{
    measure_change(diff, &diff->total);
    for (size_t i = 0; i < diff->groups->count; i++) {
        measure_change(diff, &diff->changes[i]);
        if (diff->changes[i].growth != 0)
            diff->changes[diff->count++] = diff->changes[i];
    }
    comparison_sort(diff);
}

static void take_side(struct change *change, const struct weight *so_far, bool is_old)
{
    *(is_old ? &change->old : &change->new) = *so_far;
    if (!is_old)
        weight_subtract(&change->new, &change->old);
}

static void file_ended(void *context)
{
    struct comparison *diff = context;
    const struct analysis *analysis = diff->groups->analysis;
    bool is_old = analysis->summary.files <= diff->old.last_file;
    struct side *side = is_old ? &diff->old : &diff->new;
    side->has_window |= analysis->file.window_us > 0;
    if (side->rate == 0 || analysis->file.info.rate < side->rate) {
        side->rate = analysis->file.info.rate;
        side->sample_bytes = analysis->file.sample_bytes;
    }
    if (analysis->summary.files != side->last_file)
        return;

    enum measure sampled = diff->measure == MEASURE_CPU ? MEASURE_CPU : MEASURE_ALLOCATED;
    side->samples = analysis->summary.weights[sampled].samples - (is_old ? 0 : diff->old.samples);
    groups_add_up(diff->groups);
    GROW(diff->changes, diff->capacity, diff->groups->count);
    for (group_id id = 0; id < diff->groups->count; id++) {
        diff->changes[id].group = id;
        take_side(&diff->changes[id], &diff->groups->items[id].weights[diff->measure], is_old);
    }
    take_side(&diff->total, &analysis->summary.weights[diff->measure], is_old);
    if (!is_old)
        rank_changes(diff);
}

void comparison_observe(struct comparison *diff, struct analysis *analysis)
{
    static const struct observer observer = {.file_ended = file_ended};
    analysis_observe(analysis, &observer, diff);
}

bool comparison_has_samples(const struct comparison *diff)
{
    bool in_old = diff->old.samples != 0, in_new = diff->new.samples != 0;
    return diff->measure == MEASURE_CPU ? in_old && in_new : in_old || in_new;
}

bool change_exceeds(const struct change *change, double amount, double share)
{
    return change->significant && change->growth > amount + share * change->old.bytes;
}
