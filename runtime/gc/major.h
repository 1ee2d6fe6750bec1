/* A major collection: its phases, and the slices that take it through them. */
#ifndef RUNTIME_GC_MAJOR_H
#define RUNTIME_GC_MAJOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memgc_heap;
struct mutator;
struct quota;

enum major_phase { MAJOR_IDLE, MAJOR_MARK, MAJOR_SWEEP };

struct major {
    enum major_phase phase;
    const char *cause;
    uint64_t duration_ns;
    size_t snapshot_words; /* in old objects when it began; later ones are born marked */
    atomic_size_t marked_words;
    atomic_bool overflowed;
    size_t freed_words;
    size_t reachable_words; /* the headroom follows this, which leaves out what was revived */

    size_t grown_words;    /* since the last pause; the heap's lock guards this and the next */
    size_t external_words; /* of old objects */
};

static inline bool major_is_marking(const struct major *major)
{
    return major->phase == MAJOR_MARK;
}

/* These follow a minor collection, in its pause. The first does a slice if one is due or `forced`,
 * and returns whether it did. */
bool major_step(struct mutator *leader, bool forced, const char *cause);
void major_collect_fully(struct mutator *leader, const char *cause);

/* Advances the mark step that adds the outside memory of marked objects to `reachable_words`, and
 * returns whether it is done. */
bool external_count_some(struct memgc_heap *heap, struct quota *quota);

#endif
