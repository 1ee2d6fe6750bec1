/* The native code in which an interpreted line's blocks were allocated.
 *
 * The line is the site, as it is what the user can change. But where an extension or a C library
 * leaks, the cause is in its frames.
 */
#ifndef TOOLS_ANALYSIS_NATIVE_FRAMES_H
#define TOOLS_ANALYSIS_NATIVE_FRAMES_H

#include "tools/analysis/groups.h"

/* The native frames that hold most of a group's live bytes. STACK_ROOT unless native code holds
 * more than half of the `grown_bytes` by which the group has grown. */
stack_id native_frames_of_growth(const struct groups *groups, group_id group, double grown_bytes);

#endif
