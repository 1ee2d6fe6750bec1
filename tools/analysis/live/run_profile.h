/* Profiles of a run that is being followed, in memory that does not grow with its length.
 *
 * What is allocated moves out of the run's total into capped profiles. The total can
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
    struct capped_profile capped;
    bool is_of_cpu;
    LIST_ENTRY(run_span) link;
};

struct run_profile {
    struct run_follower *run; /* of the rows of its total, only MEASURE_LIVE is left */
    struct profile_cap cap;
    struct capped_profile allocated;
    LIST_HEAD(, run_span) spans;
};

void run_profile_init(struct run_profile *profile, struct run_follower *run,
                      const struct profile_format *format, struct profile_cap cap);
void run_profile_free(struct run_profile *profile);
/* In the place of run_follower_update(). */
void run_profile_update(struct run_profile *profile);

/* All that has been allocated, and what is live now. The caller frees the result. */
struct capped_profile run_profile_heap(struct run_profile *profile);

/* The span must stay where it is until it has ended. The caller then frees its `capped`. */
void run_profile_begin(struct run_profile *profile, struct run_span *span, bool is_of_cpu);
void run_profile_end(struct run_profile *profile, struct run_span *span);

#endif
