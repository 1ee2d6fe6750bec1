#include "runtime/gc/identity.h"

#include "base/hash.h"
#include "runtime/gc/collect.h"
#include "runtime/gc/mutator.h"

#include <errno.h>
#include <memgc/lifetime.h>

enum { FIRST_BUCKETS = 512 };

struct identity {
    struct object_watch watch;
    struct identity *next;
    const void *key; /* the address under which it is in the table */
    uint64_t hash;
    size_t pins;
    bool fixed; /* it was born pinned */
};

static struct identity **bucket_of(const struct identities *all, const void *key)
{
    return &all->buckets[hash_word((uintptr_t)key) & (all->bucket_count - 1)];
}

static struct identity *find(const struct identities *all, const void *object)
{
    struct identity *identity = all->count ? *bucket_of(all, object) : NULL;
    while (identity && identity->key != object)
        identity = identity->next;
    return identity;
}

static void add_to_table(struct identities *all, struct identity *identity)
{
    struct identity **bucket = bucket_of(all, identity->watch.object);
    identity->key = identity->watch.object;
    identity->next = *bucket;
    *bucket = identity;
}

static void remove_from_table(struct identities *all, const struct identity *identity)
{
    struct identity **link = bucket_of(all, identity->key);
    while (*link != identity)
        link = &(*link)->next;
    *link = identity->next;
}

/* If there is no memory for more buckets, the chains get longer. */
static void grow(struct identities *all)
{
    struct identities before = *all;
    size_t count = max_size(2 * all->bucket_count, FIRST_BUCKETS);
    struct identity **buckets = os_map(count * sizeof(void *));
    if (!buckets)
        return;
    all->buckets = buckets;
    all->bucket_count = count;
    for (size_t i = 0; i < before.bucket_count; i++) {
        for (struct identity *identity = before.buckets[i], *next; identity; identity = next) {
            next = identity->next;
            add_to_table(all, identity);
        }
    }
    os_unmap(before.buckets, before.bucket_count * sizeof(void *));
}

static bool rehash(struct object_watch *watch, void *all)
{
    struct identity *identity = (struct identity *)watch;
    if (identity->key != watch->object) {
        remove_from_table(all, identity);
        add_to_table(all, identity);
    }
    return true;
}

static void promoted(struct mutator *leader, struct object_watch *watch)
{
    rehash(watch, &leader->heap->identities);
}

static void died(struct mutator *leader, struct object_watch *watch)
{
    struct identities *all = &leader->heap->identities;
    remove_from_table(all, (struct identity *)watch);
    all->count--;
    slab_give(&all->records, watch);
}

static const struct object_watch_callbacks identity_callbacks = {promoted, died};

static bool may_move(const struct memgc_heap *heap, const void *object)
{
    return heap->options.compact || heap_is_young(heap, object);
}

/* An object that may move is hashed by a serial number. Those are odd, so none equals an address.
 * The result is never 0, which means failure, because only 0 hashes to 0. */
static uint64_t first_hash(struct memgc_heap *heap, const void *object)
{
    return hash_number(may_move(heap, object) ? 2 * heap->identities.issued++ + 1
                                              : (uintptr_t)object);
}

static struct identity *add(struct memgc_heap *heap, void *object)
{
    struct identities *all = &heap->identities;
    if (all->count >= all->bucket_count)
        grow(all);
    struct identity *identity = all->buckets ? slab_take(&all->records, sizeof *identity) : NULL;
    if (!identity)
        return NULL;
    identity->hash = first_hash(heap, object);
    object_watch_add(heap, &identity->watch, object, &identity_callbacks);
    add_to_table(all, identity);
    all->count++;
    return identity;
}

static struct mutator *checked(struct memgc_mutator *mutator, const void *object, const char *call)
{
    mutator_check(mutator_of(mutator));
    heap_check_object(mutator_of(mutator)->heap, object, call);
    return mutator_of(mutator);
}

uint64_t memgc_hash(struct memgc_mutator *mutator, const void *object)
{
    struct memgc_heap *heap = checked(mutator, object, __func__)->heap;
    uint64_t hash = 0;
    heap_lock(heap);
    struct identity *identity = find(&heap->identities, object);
    if (!identity && !may_move(heap, object))
        hash = first_hash(heap, object);
    else if (identity || (identity = add(heap, (void *)object)))
        hash = identity->hash;
    heap_unlock(heap);
    if (!hash)
        errno = ENOMEM;
    return hash;
}

bool identity_fix(struct memgc_heap *heap, void *object)
{
    if (!heap->options.compact)
        return true;
    heap_lock(heap);
    struct identity *identity = add(heap, object);
    if (identity)
        identity->fixed = true;
    heap_unlock(heap);
    return identity != NULL;
}

static bool add_pin(struct memgc_heap *heap, void *object)
{
    heap_lock(heap);
    struct identity *identity = find(&heap->identities, object);
    if (identity || (identity = add(heap, object)))
        identity->pins++;
    heap_unlock(heap);
    return identity != NULL;
}

void *memgc_pin(struct memgc_mutator *mutator, void *object)
{
    struct mutator *self = checked(mutator, object, __func__);
    while (heap_is_young(self->heap, object)) {
        mutator_hold(self, values_wrap(&self->heap->values, object));
        collect_if_first(self, "pinning");
        object = value_object(mutator_unhold(self));
        mutator_set_limit(self);
    }
    if (add_pin(self->heap, object))
        return object;
    errno = ENOMEM;
    return NULL;
}

void memgc_unpin(struct memgc_mutator *mutator, void *object)
{
    struct memgc_heap *heap = checked(mutator, object, __func__)->heap;
    heap_lock(heap);
    struct identity *identity = find(&heap->identities, object);
    if (!identity || identity->pins == 0)
        os_fatal("memgc_unpin() is given an object that memgc_pin() does not hold");
    identity->pins--;
    heap_unlock(heap);
}

static bool visit_if_pinned(struct object_watch *watch, void *context)
{
    struct memgc_visitor *visitor = context;
    const struct identity *identity = (struct identity *)watch;
    if (identity->pins || identity->fixed)
        visitor->visit(visitor, &watch->object);
    return true;
}

void identities_visit_pinned(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    object_watches_filter(heap, &identity_callbacks, visit_if_pinned, visitor);
}

void identities_follow_moves(struct memgc_heap *heap)
{
    object_watches_filter(heap, &identity_callbacks, rehash, &heap->identities);
}

static bool verify_one(struct object_watch *watch, void *context)
{
    struct memgc_heap *heap = context;
    const struct identity *identity = (struct identity *)watch;
    if (find(&heap->identities, watch->object) != identity)
        os_fatal("the hash and pins of the object at %p are lost", watch->object);
    if (identity->pins && heap_is_young(heap, watch->object))
        os_fatal("the pinned object at %p is about to move", watch->object);
    return true;
}

void identities_verify(struct memgc_heap *heap)
{
    object_watches_filter(heap, &identity_callbacks, verify_one, heap);
}

void identities_free(struct identities *all)
{
    os_unmap(all->buckets, all->bucket_count * sizeof(void *));
    slab_free(&all->records);
}
