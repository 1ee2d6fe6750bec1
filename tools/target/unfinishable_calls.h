/* The system calls that a stop would cut short or make last longer, with no further call that could
 * make up for it. A thread is not stopped while it waits in one. */
#ifndef TOOLS_TARGET_UNFINISHABLE_CALLS_H
#define TOOLS_TARGET_UNFINISHABLE_CALLS_H

#include "tools/target/thread_activity.h"

bool is_in_unfinishable_call(const struct thread_activity *activity);

#endif
