/* Stopping and restarting the mutators, without signals.
 *
 * A thread that wants a pause becomes its leader, interrupts the others, and waits until none is
 * running. Those park at their next safepoint, and the first few serve as workers. A thread in a
 * blocking section does not count as running, and parks if it comes back during a pause.
 *
 * To wake and stop a great many threads would cost each pause more than its collection. So parked
 * threads that are not workers form a queue, and a pause's end wakes only a few for each processor.
 * The next one follows whenever a thread ceases to run, and after a short while in any case.
 */
#ifndef RUNTIME_GC_WORLD_H
#define RUNTIME_GC_WORLD_H

#include "runtime/gc/os.h"

struct memgc_heap;
struct mutator;
struct worker;

typedef void world_job(struct memgc_heap *heap, struct worker *worker, void *context);

/* The parked threads that are not workers. All sleep on one futex. One for each would fill the
 * kernel's futex table, and slow down every lock of the process. */
struct turn_queue {
    unsigned threads;
    unsigned turns;         /* granted, and not yet taken */
    unsigned turns_at_once; /* for the end of a pause; 0 until a thread has queued */
    bool has_timekeeper;
    atomic_uint wakeups;
};

/* The heap's lock guards the plain members, also in a pause. */
struct world {
    atomic_bool stopping;
    bool oversubscribed; /* more threads were running than there are workers */
    unsigned parked;     /* as workers */
    struct turn_queue queue;
    unsigned workers; /* handed out in this pause, the leader's included */
    uint64_t stop_ns; /* when this pause was asked for */
    world_job *job;
    void *job_context;

    struct wait_counter running; /* how many */
    struct wait_counter helping; /* how many are in the job, besides the leader */
    struct wait_counter resumed; /* counts pauses */
    struct wait_counter wakeups; /* counts jobs and pauses */
};

/* The calling thread starts, or ceases, to count as running. `self` is NULL while it attaches. */
void world_enter(struct memgc_heap *heap, struct mutator *self);
void world_leave(struct memgc_heap *heap);

/* Parks if a pause has been asked for. */
void world_yield(struct mutator *self);

/* Makes a running mutator the leader of a pause. If another thread was first, it parks through
 * that pause instead, and returns false. */
bool world_try_stop(struct mutator *self);
void world_stop(struct mutator *self);

/* The same for a thread that must not wait for ever. It never parks, and `self` is NULL unless it
 * is a running mutator. */
bool world_stop_before(struct memgc_heap *heap, struct mutator *self, uint64_t deadline_ns);

/* `self` is as it was when the world was stopped. */
void world_resume(struct memgc_heap *heap, struct mutator *self);

/* For the leader: how many threads, itself included, can take part in a job. */
unsigned world_workers(struct memgc_heap *heap);

/* Runs the job on the leader and, if `shared`, on those workers that get to it in time. Returns
 * when all have left it. */
void world_work(struct memgc_heap *heap, world_job *job, void *context, bool shared);

#endif
