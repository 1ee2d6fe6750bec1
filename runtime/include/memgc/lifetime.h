/* Things that follow the life of an object: weak references, finalisers and outside memory. */
#ifndef MEMGC_LIFETIME_H
#define MEMGC_LIFETIME_H

#include <memgc/mutator.h>

#include <stdbool.h>

/* An object of the heap, held like any other, that refers to a target without keeping it alive. */
struct memgc_weak;

/* Returns NULL if memory is short.
 * Collects: yes; `target` need not be rooted.
 */
MEMGC_API_ struct memgc_weak *memgc_weak_new(struct memgc_mutator *mutator, void *target);

/* Returns the target, or NULL once a collection has found it unreachable. That is before its
 * finaliser runs. The target then outlives the major collection that is under way.
 * Collects: no.
 */
MEMGC_API_ void *memgc_weak_get(struct memgc_mutator *mutator, const struct memgc_weak *weak);

/* Whether memgc_weak_get() would return `object`, which may be NULL. This keeps nothing alive, so
 * it is how a weak table looks for a key, or for its cleared entries. Collects: no.
 */
MEMGC_API_ bool memgc_weak_refers_to(struct memgc_mutator *mutator, const struct memgc_weak *weak,
                                     const void *object);

/* Makes a weak reference to `key` that also holds `value`, for as long as something other than that
 * value keeps the key alive. Returns NULL if memory is short.
 * Collects: yes; `key` and `value` need not be rooted.
 */
MEMGC_API_ struct memgc_weak *memgc_ephemeron_new(struct memgc_mutator *mutator, void *key,
                                                  void *value);

/* Returns the value, or NULL once the key has been found unreachable. Collects: no. */
MEMGC_API_ void *memgc_ephemeron_value(struct memgc_mutator *mutator,
                                       const struct memgc_weak *ephemeron);

/* The object and all that it refers to are whole, and it does not move during the call. A finaliser
 * may use the heap freely, and may make the object reachable again. It must return. */
typedef void memgc_finalizer(struct memgc_mutator *mutator, void *object, void *context);

/* Has `finalize` called once after the object is found unreachable, at a safepoint of the thread
 * that caused that collection or, if that thread is holding callbacks back, of any. Objects that
 * die together are finalised in no set order. Returns 0 or -ENOMEM. Collects: no.
 */
MEMGC_API_ int memgc_finalizer_add(struct memgc_mutator *mutator, void *object,
                                   memgc_finalizer *finalize, void *context);

/* Cancels one finaliser that was added with these arguments, even if it is due.
 * Returns 0, -ENOMEM, or -ENOENT if there is none that has not begun to run. Collects: no.
 */
MEMGC_API_ int memgc_finalizer_remove(struct memgc_mutator *mutator, void *object,
                                      memgc_finalizer *finalize, void *context);

/* A number that is the object's for as long as it lives, wherever it moves. All its bits are well
 * mixed. Returns 0 only if memory is short. Collects: no.
 */
MEMGC_API_ uint64_t memgc_hash(struct memgc_mutator *mutator, const void *object);

/* Keeps the object in one place until memgc_unpin() has been called as often, and returns that
 * place, or NULL if memory is short. A pin does not keep the object alive.
 * Collects: yes for the first, if the object is young; `object` need not be rooted.
 */
MEMGC_API_ void *memgc_pin(struct memgc_mutator *mutator, void *object);
MEMGC_API_ void memgc_unpin(struct memgc_mutator *mutator, void *object);

/* Declares that the object holds this much memory outside the heap for as long as it lives.
 * Collections then come sooner, and profiles sample that memory by its own size.
 * Returns 0, -ENOMEM, or -EINVAL if no machine has so much.
 * Collects: no.
 */
MEMGC_API_ int memgc_external_add(struct memgc_mutator *mutator, void *object, size_t bytes);

#endif
