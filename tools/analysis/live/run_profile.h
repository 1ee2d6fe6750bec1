/* Profiles of a run that is being followed, in memory that does not grow with its length.
 *
 * What is allocated moves out of the run's total into digests, which are bounded. The total can
 * then forget the stacks that are in no trace any more.
 */
#ifndef TOOLS_ANALYSIS_LIVE_RUN_PROFILE_H
#define TOOLS_ANALYSIS_LIVE_RUN_PROFILE_H

#include "tools/analysis/live/capped_profile.h"
#include "tools/analysis/live/run_follower.h"

#include <sys/queue.h>

/* What happens between two instants: the CPU samples, or else the allocation and the change in what
 * is live. */
struct run_span {
    struct digest digest;
    bool is_of_cpu;
    LIST_ENTRY(run_span) link;
};

struct run_profile {
    struct run_watch *run; /* of the rows of its total, only MEASURE_LIVE is left */
    struct digest_cap cap;
    struct digest allocated;
    LIST_HEAD(, run_span) spans;
};

void run_profile_init(struct run_profile *profile, struct run_watch *run,
                      const struct digest_format *format, struct digest_cap cap);
void run_profile_free(struct run_profile *profile);
/* In the place of run_watch_update(). */
void run_profile_update(struct run_profile *profile);

/* All that has been allocated, and what is live now. The caller frees the digest. */
struct digest run_profile_heap(struct run_profile *profile);

/* The span must stay where it is until it has ended. The caller then frees its digest. */
void run_profile_begin(struct run_profile *profile, struct run_span *span, bool is_of_cpu);
void run_profile_end(struct run_profile *profile, struct run_span *span);

#endif
