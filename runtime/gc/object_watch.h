/* An object watch is a weak reference with callbacks for the object's promotion and its death.
 * Profiles, recording, identities and outside memory each embed one in a record of their own.
 */
#ifndef RUNTIME_GC_OBJECT_WATCH_H
#define RUNTIME_GC_OBJECT_WATCH_H

#include "runtime/gc/mark_steps.h"

struct object_watch;

/* Both run in a pause. After the second, the watch is on no list. */
struct object_watch_callbacks {
    void (*promoted)(struct mutator *leader, struct object_watch *watch);
    void (*died)(struct mutator *leader, struct object_watch *watch);
};

struct object_watch {
    struct object_watch *next;
    void *object;
    const struct object_watch_callbacks *callbacks;
};

struct object_watches {
    struct object_watch *young, *old;
    struct object_watch **cursor; /* into `old`, for the mark step that is going through it */
};

/* With the heap's lock. */
void object_watch_add(struct memgc_heap *heap, struct object_watch *watch, void *object,
                      const struct object_watch_callbacks *callbacks);

/* At the end of a minor collection. */
void object_watches_sweep_young(struct mutator *leader);
/* Advances a mark step, and returns whether it is done. */
bool object_watches_sweep_some(struct mutator *leader, struct quota *quota);

/* In a pause: calls `keep` on each watch that has these callbacks, and takes it off its list unless
 * that returns true. */
void object_watches_filter(struct memgc_heap *heap, const struct object_watch_callbacks *callbacks,
                           bool (*keep)(struct object_watch *watch, void *context), void *context);

#endif
