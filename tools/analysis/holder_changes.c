#include "tools/analysis/holder_changes.h"

#include "tools/support/memory.h"

#include <math.h>

static struct weight *side_of(struct comparison *comparison, holder_id id, bool is_old)
{
    GROW(comparison->changes, comparison->capacity, id + 1);
    return is_old ? &comparison->changes[id].old : &comparison->changes[id].new;
}

static void take_side(struct comparison *comparison, struct holders *both,
                      const struct heap_contents *side, bool is_old)
{
    holder_id *ids = holders_merge(both, &side->holders);
    for (holder_id id = 1; id < side->holders.count; id++)
        *side_of(comparison, ids[id], is_old) = side->holders.items[id].retained;
    free(ids);
    *side_of(comparison, holders_add(both, &(struct holder){.step = HOLDER_LOST}), is_old) =
        side->lost;
    *side_of(comparison, holders_add(both, &(struct holder){.step = HOLDER_UNREACHED}), is_old) =
        side->unreached;
}

static void measure(struct change *change)
{
    change->growth = round(change->new.bytes - change->old.bytes);
    change->noise = WEIGHT_Z * sqrt(fmax(change->old.variance + change->new.variance, 0));
    change->significant = fabs(change->growth) > change->noise;
}

struct change holders_change_at_most(const struct heap_contents *old,
                                     const struct heap_contents *new)
{
    struct change change = {.old = old->live, .new = new->live};
    double unsearched_growth = new->coverage.unsearched - old->coverage.unsearched;
    if (old->coverage.processes > 0 && unsearched_growth > HARMLESS_UNSEARCHED_BYTES)
        change.new.bytes += unsearched_growth;
    measure(&change);
    return change;
}

void holders_compare(struct comparison *comparison, struct holders *both,
                     const struct heap_contents *old, const struct heap_contents *new,
                     bool only_deepest)
{
    take_side(comparison, both, old, true);
    take_side(comparison, both, new, false);
    comparison->total = (struct change){.old = old->live, .new = new->live};
    measure(&comparison->total);

    struct change *changes = comparison->changes;
    bool *is_explained = must_alloc(both->count, sizeof *is_explained);
    for (holder_id id = 1; id < both->count; id++) {
        changes[id].group = id;
        measure(&changes[id]);
        holder_id parent = both->items[id].parent;
        is_explained[parent] |= fabs(changes[parent].growth - changes[id].growth) <=
                                (1 - HOLDER_NEARLY_ALL) * fabs(changes[parent].growth);
    }
    for (holder_id id = 1; id < both->count; id++)
        if (changes[id].growth != 0 && !(only_deepest && is_explained[id]))
            changes[comparison->count++] = changes[id];
    free(is_explained);
    comparison_sort(comparison);
}
