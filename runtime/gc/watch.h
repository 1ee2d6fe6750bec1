/* A watch holds an object weakly, and is told of its promotion and its death. Profiles, recording
 * and outside memory each embed one in a record of their own.
 */
#ifndef RUNTIME_GC_WATCH_H
#define RUNTIME_GC_WATCH_H

#include "runtime/gc/chores.h"

struct watch;

/* Both run in a pause. After the second, the watch is on no list. */
struct watcher {
    void (*promoted)(struct mutator *leader, struct watch *watch);
    void (*died)(struct mutator *leader, struct watch *watch);
};

struct watch {
    struct watch *next;
    void *object;
    const struct watcher *watcher;
};

struct watches {
    struct watch *young, *old;
    struct watch **cursor; /* into `old`, for the chore that is going through it */
};

/* With the heap's lock. */
void watch_add(struct memgc_heap *heap, struct watch *watch, void *object,
               const struct watcher *watcher);

/* At the end of a minor collection. */
void watches_sweep_young(struct mutator *leader);
/* A step of a chore; returns whether that is done. */
bool watches_sweep_some(struct mutator *leader, struct quota *quota);

/* In a pause: calls `keep` on each watch of this watcher, and takes it off its list unless that
 * returns true. */
void watches_filter(struct memgc_heap *heap, const struct watcher *watcher,
                    bool (*keep)(struct watch *watch, void *context), void *context);

#endif
