/* Brings a thread that allocates slowly to its slow path, where requests for root paths are seen.
 * A command that may write to the process does that at once (base/remote_interrupt.h). For a
 * command that may not, a recorded thread sets its own limit: the slower it allocates, the fewer
 * words it allocates between safepoints. */
#ifndef RUNTIME_GC_PROFILE_REQUESTS_H
#define RUNTIME_GC_PROFILE_REQUESTS_H

#include "runtime/gc/mutator.h"

/* From now on, new mutators take remote interrupts. Call it before any heap has one. */
void requests_expect(void);

/* At each safepoint: sets the mutator's `poll_words`. */
void requests_set_poll_words(struct mutator *self, bool recorded);

#endif
