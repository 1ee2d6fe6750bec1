/* What must stay with an object wherever it goes: its hash and its pins.
 *
 * The header has no room for them, so they are in a record that watches the object, and that is
 * found by the object's address. Where old objects never move, their address serves as a hash and
 * they need no record for it.
 */
#ifndef RUNTIME_GC_IDENTITY_H
#define RUNTIME_GC_IDENTITY_H

#include "runtime/gc/roots.h"

/* The heap's lock guards it. Buckets are chains, so a pause can move a record without memory. */
struct identities {
    struct identity **buckets;
    size_t bucket_count; /* 0 or a power of two */
    size_t count;
    uint64_t issued; /* hashes that are not made from an address */
    struct slab records;
};

/* Pins a new old object for life. Returns false if memory is short. */
bool identity_fix(struct memgc_heap *heap, void *object);

/* In a pause. The visitor must not move them. */
void identities_visit_pinned(struct memgc_heap *heap, struct memgc_visitor *visitor);

/* After a compaction has updated the watches. */
void identities_follow_moves(struct memgc_heap *heap);

/* Aborts unless each record is in the table under the address of its object. */
void identities_verify(struct memgc_heap *heap);

void identities_free(struct identities *all);

#endif
