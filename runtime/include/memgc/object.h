/* Allocating objects, and storing references in them.
 *
 * A new object is zeroed and aligned to 8 bytes. When memory runs out, even after a full
 * collection, allocation returns NULL with errno set to ENOMEM, and the heap stays usable.
 */
#ifndef MEMGC_OBJECT_H
#define MEMGC_OBJECT_H

#include <memgc/mutator.h>
#include <memgc/type.h>

#include <stdbool.h>

/* The word before an object holds its size in words, its type's address, and in the low three bits
 * the number of padding bytes. A size that does not fit is kept elsewhere. */
enum { MEMGC_SIZE_SHIFT_ = 48, MEMGC_SIZE_ELSEWHERE_ = 0xffff, MEMGC_YOUNG_WORDS_ = 256 };

MEMGC_API_ void *memgc_new_slow_(struct memgc_mutator *mutator, const struct memgc_type *type,
                                 size_t length);
MEMGC_API_ void memgc_store_watched_(struct memgc_mutator *mutator, void *slot, void *value);
/* What the inline code of release 0.1 calls instead. */
MEMGC_API_ void memgc_store_slow_(struct memgc_mutator *mutator, void *slot, void *value);
MEMGC_API_ size_t memgc_words_slow_(const void *object);

/* Allocates an object with `length` elements after its fixed part.
 * Collects: yes.
 */
MEMGC_INLINE_ void *memgc_new_array(struct memgc_mutator *mutator, const struct memgc_type *type,
                                    size_t length)
{
    size_t bytes = type->size + (type->element == MEMGC_REFS ? 8 * length : length);
    size_t words = 1 + (bytes + 7) / 8;
    uintptr_t start = mutator->cursor_;
    uintptr_t end = start + 8 * words;
    if (MEMGC_LIKELY_((length | type->size) <= UINT16_MAX && words <= MEMGC_YOUNG_WORDS_ &&
                      end <= __atomic_load_n(&mutator->limit_, __ATOMIC_RELAXED))) {
        mutator->cursor_ = end;
        *(uintptr_t *)start = (words << MEMGC_SIZE_SHIFT_) + (uintptr_t)type + (-bytes & 7);
        return (void *)(start + 8);
    }
    void *object = memgc_new_slow_(mutator, type, length);
    __asm__("" : "+r"(object)); /* a tail call would drop the caller from sampled stacks */
    return object;
}

/* Allocates an object with no elements.
 * Collects: yes.
 */
MEMGC_INLINE_ void *memgc_new(struct memgc_mutator *mutator, const struct memgc_type *type)
{
    return memgc_new_array(mutator, type, 0);
}

/* Allocates an object that never moves. It dies like any other.
 * Collects: yes.
 */
MEMGC_API_ void *memgc_new_pinned(struct memgc_mutator *mutator, const struct memgc_type *type,
                                  size_t length);

/* Allocates an object whose address is always a multiple of 16, in a heap with MEMGC_ALIGN_16.
 * Collects: yes.
 */
MEMGC_API_ void *memgc_new_aligned(struct memgc_mutator *mutator, const struct memgc_type *type,
                                   size_t length);

/* The write barrier. `slot` is the address of a reference inside an object.
 *
 * Every store of a reference must come through here, with one exception: the fixed part of a new
 * object may be filled in by plain assignment until the thread's next call that collects.
 * Collects: no.
 */
MEMGC_INLINE_ void memgc_store(struct memgc_mutator *mutator, void *slot, void *value)
{
    if ((uintptr_t)value - mutator->nursery_ > mutator->watched_bytes_ ||
        MEMGC_LIKELY_((uintptr_t)slot - mutator->nursery_ < mutator->nursery_bytes_))
        __builtin_memcpy(slot, &value, sizeof value);
    else
        memgc_store_watched_(mutator, slot, value);
}

/* `place = value` through the barrier. The value comes first, so it may allocate: in
 * MEMGC_SET(mutator, node->left, build(mutator)), a rooted `node` is read after it has moved. */
#define MEMGC_SET(mutator, place, value)                      \
    do {                                                      \
        __typeof__(place) memgc_value_ = (value);             \
        memgc_store(mutator, &(place), (void *)memgc_value_); \
    } while (0)

/* If the slot holds the reference at `expected`, stores `desired` through the barrier and returns
 * true. If not, puts what it holds at `expected`. It is atomic and sequentially consistent.
 * Collects: no.
 */
MEMGC_API_ bool memgc_compare_exchange(struct memgc_mutator *mutator, void *slot, void *expected,
                                       void *desired);

/* Copies `count` references into an object, through the barrier. The ranges may overlap.
 * Collects: no.
 */
MEMGC_API_ void memgc_copy(struct memgc_mutator *mutator, void *to, const void *from, size_t count);

/* The barrier for a whole object. Until the thread's next call that collects, it may then change
 * the object's references by plain assignment, and change which ones a trace function passes on.
 * This may call that function, so the object must not be half changed.
 * Collects: no.
 */
MEMGC_API_ void memgc_will_change(struct memgc_mutator *mutator, void *object);

MEMGC_INLINE_ const struct memgc_type *memgc_type_of(const void *object)
{
    uintptr_t header = ((const uintptr_t *)object)[-1];
    return (const struct memgc_type *)(header & (((uintptr_t)1 << MEMGC_SIZE_SHIFT_) - 8));
}

/* The number of elements that the object was allocated with. */
MEMGC_INLINE_ size_t memgc_length(const void *object)
{
    const struct memgc_type *type = memgc_type_of(object);
    uintptr_t header = ((const uintptr_t *)object)[-1];
    size_t words = header >> MEMGC_SIZE_SHIFT_;
    if (words == MEMGC_SIZE_ELSEWHERE_)
        words = memgc_words_slow_(object);
    size_t bytes = 8 * (words - 1) - (header & 7) - type->size;
    return type->element == MEMGC_REFS ? bytes / 8 : bytes;
}

#endif
