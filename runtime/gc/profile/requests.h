/* Brings a thread that allocates slowly to its slow path, where requests for root paths are seen.
 * A command that may write to the process does that at once (base/remote_interrupt.h). For one that
 * may not, a recorded thread takes strides that are as short as its pace is slow. */
#ifndef RUNTIME_GC_PROFILE_REQUESTS_H
#define RUNTIME_GC_PROFILE_REQUESTS_H

#include "runtime/gc/mutator.h"

/* From now on, new mutators take remote interrupts. Call it before any heap has one. */
void requests_expect(void);

/* At each safepoint: sets the mutator's `stride_words`. */
void requests_pace(struct mutator *self, bool recorded);

#endif
