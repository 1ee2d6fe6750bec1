/* The supervisor's work on the descendants of a process that it attaches to. With --children it
 * attaches to them too. The recorder is told of each that is left out, and why.
 *
 * A child that is forked by a recorded process joins by itself. So a parent is attached to before
 * its children are listed, and none falls between the two.
 */
#ifndef TOOLS_RECORDER_DESCENDANTS_H
#define TOOLS_RECORDER_DESCENDANTS_H

#include "tools/attach/attachment.h"
#include "tools/recorder/job.h"

struct descendants;

/* Call it before the attach to the job's program. `control` is the socket to the recorder. */
struct descendants *descendants_create(const struct job *job, const char *library,
                                       const struct attach_terms *terms, int control);
/* Call it after that attach, and then now and again: a process that could not be attached to may
 * have new children. Every signal must be blocked. */
void descendants_follow(struct descendants *descendants);
void descendants_destroy(struct descendants *descendants);

#endif
