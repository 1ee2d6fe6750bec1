/* The threads that serve all sessions. Their number is fixed, since each would count against the
 * program's own limit on processes.
 *
 * - The watcher listens to every channel's bells and keeps time. It measures processes, and never
 *   encodes, so readings are on time even when the encoders are seconds behind.
 * - A few workers give turns to the tasks that have something to do, in order of asking. A task has
 *   one turn at a time.
 */
#ifndef TOOLS_RECORDER_WORKERS_H
#define TOOLS_RECORDER_WORKERS_H

#include "channel/messages.h"

#include <sys/queue.h>

enum turn_outcome {
    TURN_REST,  /* until a bell, a tick or workers_wake() */
    TURN_AGAIN, /* once the others have had theirs */
    TURN_LAST,  /* no thread here touches the task again */
};

/* Set the first group, and zero the rest. One that is never watched needs only `turn`. */
struct task {
    enum turn_outcome (*turn)(struct task *task);
    /* The watcher calls it at each tick, and when the process asks. Returns the next tick. */
    uint64_t (*measure)(struct task *task);
    struct channel *channel;
    uint64_t tick_ns;
    uint64_t quiet_until_ns; /* ticks before this bring no turn */
    bool held;               /* it gets no turn until workers_release() */

    /* Private to workers.c, under its lock. */
    TAILQ_ENTRY(task) in_watched, in_queue;
    bool wanted, scheduled, being_measured;
};

/* Returns 0 or -errno. The threads last as long as the process. */
int workers_start(void);

void workers_watch(struct task *task);
/* After this the watcher does not touch the task or its channel. */
void workers_unwatch(struct task *task);

/* Has the task get a turn that begins after this call. */
void workers_wake(struct task *task);
void workers_release(struct task *task);

#endif
