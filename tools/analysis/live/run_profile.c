#include "tools/analysis/live/run_profile.h"

enum { ALLOCATED = 1 << MEASURE_ALLOCATED, LIVE = 1 << MEASURE_LIVE, CPU = 1 << MEASURE_CPU };

void run_profile_init(struct run_profile *profile, struct run_follower *run,
                      const struct profile_format *format, struct profile_cap cap)
{
    run->totals.keeps_tags = !format->has_only_functions;
    /* Live stacks come and go, and get the rest of the room anew each time. */
    const struct profile_cap lasting = {cap.stacks / 3 * 2, cap.bytes / 3 * 2};
    *profile =
        (struct run_profile){.run = run,
                             .cap = cap,
                             .allocated = {.format = format, .cap = lasting, .is_lasting = true}};
}

void run_profile_free(struct run_profile *profile)
{
    capped_profile_free(&profile->allocated);
}

static void take_new_rows(struct run_profile *profile)
{
    const struct analysis *total = profile->run->total.analysis;
    capped_profile_add(&profile->allocated, total, ALLOCATED, 1);
    for (struct run_span *span = LIST_FIRST(&profile->spans); span; span = LIST_NEXT(span, link))
        capped_profile_add(&span->capped, total, span->is_of_cpu ? CPU : ALLOCATED, 1);
    run_sum_drain(&profile->run->totals);
}

void run_profile_update(struct run_profile *profile)
{
    run_follower_update(profile->run);
    /* What was there at the start may be much, and is not left for the first scrape to wait for. */
    bool is_first = profile->allocated.sum.row_count == 0 && !profile->run->total.is_behind;
    bool can_forget = run_follower_can_forget(profile->run);
    if (is_first || can_forget)
        take_new_rows(profile);
    if (can_forget)
        run_follower_forget(profile->run);
}

struct capped_profile run_profile_heap(struct run_profile *profile)
{
    take_new_rows(profile);
    struct capped_profile heap = {.format = profile->allocated.format, .cap = profile->cap};
    capped_profile_copy(&heap, &profile->allocated);
    capped_profile_add(&heap, profile->run->total.analysis, LIVE, 1);
    return heap;
}

void run_profile_begin(struct run_profile *profile, struct run_span *span, bool is_of_cpu)
{
    take_new_rows(profile);
    *span = (struct run_span){
        .capped = {.format = profile->allocated.format, .cap = profile->cap, .is_lasting = true},
        .is_of_cpu = is_of_cpu};
    LIST_INSERT_HEAD(&profile->spans, span, link);
    if (!is_of_cpu)
        capped_profile_add(&span->capped, profile->run->total.analysis, LIVE, -1);
}

void run_profile_end(struct run_profile *profile, struct run_span *span)
{
    /* A live stack must go where it was subtracted, so only a span of CPU samples may use the room
     * that was kept for late stacks. */
    span->capped.is_lasting = !span->is_of_cpu;
    take_new_rows(profile);
    if (!span->is_of_cpu)
        capped_profile_add(&span->capped, profile->run->total.analysis, LIVE, 1);
    LIST_REMOVE(span, link);
}
