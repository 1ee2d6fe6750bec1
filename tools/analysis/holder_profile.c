#include "tools/analysis/holder_profile.h"

#include "tools/support/memory.h"

#include <math.h>

static stack_id push_step(struct analysis *profile, stack_id parent, const char *name)
{
    return stacks_push(&profile->stacks, parent, stacks_frame(&profile->stacks, name, "", 0));
}

static void add_row(struct analysis *profile, stack_id stack, struct weight weight)
{
    if (weight.bytes < 1)
        return;
    /* An exact count is a sample of every block. */
    weight.objects = fmax(weight.objects, 0);
    weight.samples = fmax(weight.samples > 0 ? weight.samples : weight.objects, 1);
    profile->rows[profile->row_count++] = (struct row){stack, .weights[MEASURE_LIVE] = weight};
    weight_add(&profile->summary.weights[MEASURE_LIVE], &weight);
}

static void add_holders(struct analysis *profile, const struct holders *holders)
{
    const struct holder *items = holders->items;
    stack_id *stacks = must_alloc(holders->count, sizeof *stacks);
    for (holder_id id = 1; id < holders->count; id++) {
        stacks[id] = push_step(profile, stacks[items[id].parent], holder_name(&items[id]));
        struct weight own = items[id].retained;
        for (holder_id child = items[id].first_child; child; child = items[child].next_sibling)
            total_subtract(&own, &items[child].retained);
        add_row(profile, stacks[id], own);
    }
    free(stacks);
}

static void add_losses(struct analysis *profile, const struct heap_contents *contents)
{
    struct weight rest = contents->lost;
    weight_add(&rest, &contents->unreached);
    for (size_t i = 0; i < contents->losses.count; i++) {
        const struct named_total *loss = &contents->losses.items[i];
        stack_id root =
            push_step(profile, STACK_ROOT, *loss->remark ? HOLDER_UNREACHED : HOLDER_LOST);
        add_row(profile, push_step(profile, root, loss->name), loss->weight);
        total_subtract(&rest, &loss->weight);
    }
    if (rest.bytes >= 1)
        add_row(profile, push_step(profile, STACK_ROOT, HOLDER_LOST), rest);
}

void holder_profile_make(struct analysis *profile, const struct heap_contents *contents)
{
    size_t most_rows = contents->holders.count + contents->losses.count + 1;
    *profile = (struct analysis){.rows = must_alloc(most_rows, sizeof *profile->rows)};
    add_holders(profile, &contents->holders);
    add_losses(profile, contents);
}

void holder_profile_free(struct analysis *profile)
{
    stacks_free(&profile->stacks);
    free(profile->rows);
}
