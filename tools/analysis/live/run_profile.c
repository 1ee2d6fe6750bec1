#include "tools/analysis/live/run_profile.h"

enum { ALLOCATED = 1 << MEASURE_ALLOCATED, LIVE = 1 << MEASURE_LIVE, CPU = 1 << MEASURE_CPU };

void run_profile_init(struct run_profile *profile, struct run_watch *run,
                      const struct digest_format *format, struct digest_cap cap)
{
    /* Live stacks come and go, and get the rest of the room anew each time. */
    const struct digest_cap lasting = {cap.stacks / 3 * 2, cap.bytes / 3 * 2};
    *profile =
        (struct run_profile){.run = run,
                             .cap = cap,
                             .allocated = {.format = format, .cap = lasting, .is_lasting = true}};
}

void run_profile_free(struct run_profile *profile)
{
    digest_free(&profile->allocated);
}

static void take_news(struct run_profile *profile)
{
    const struct analysis *total = profile->run->total.analysis;
    digest_add(&profile->allocated, total, ALLOCATED, 1);
    for (struct run_span *span = LIST_FIRST(&profile->spans); span; span = LIST_NEXT(span, link))
        digest_add(&span->digest, total, span->is_of_cpu ? CPU : ALLOCATED, 1);
    tally_drain(&profile->run->tally);
}

void run_profile_update(struct run_profile *profile)
{
    run_watch_update(profile->run);
    /* What was there at the start may be much, and is not left for the first scrape to wait for. */
    bool is_first = profile->allocated.sum.row_count == 0 && !profile->run->total.is_behind;
    bool can_forget = run_watch_can_forget(profile->run);
    if (is_first || can_forget)
        take_news(profile);
    if (can_forget)
        run_watch_forget(profile->run);
}

struct digest run_profile_heap(struct run_profile *profile)
{
    take_news(profile);
    struct digest heap = {.format = profile->allocated.format, .cap = profile->cap};
    digest_copy(&heap, &profile->allocated);
    digest_add(&heap, profile->run->total.analysis, LIVE, 1);
    return heap;
}

void run_profile_begin(struct run_profile *profile, struct run_span *span, bool is_of_cpu)
{
    take_news(profile);
    *span = (struct run_span){
        .digest = {.format = profile->allocated.format, .cap = profile->cap, .is_lasting = true},
        .is_of_cpu = is_of_cpu};
    LIST_INSERT_HEAD(&profile->spans, span, link);
    if (!is_of_cpu)
        digest_add(&span->digest, profile->run->total.analysis, LIVE, -1);
}

void run_profile_end(struct run_profile *profile, struct run_span *span)
{
    /* A live stack must go where it was subtracted, so only a span of CPU samples is opened up. */
    span->digest.is_lasting = !span->is_of_cpu;
    take_news(profile);
    if (!span->is_of_cpu)
        digest_add(&span->digest, profile->run->total.analysis, LIVE, 1);
    LIST_REMOVE(span, link);
}
