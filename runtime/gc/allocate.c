#include "runtime/gc/mutator.h"

#include "runtime/gc/collect.h"
#include "sdt/probes.h"

#include <errno.h>

/* More than the address space holds, and little enough that sums of sizes cannot overflow. */
#define MAX_OBJECT_BYTES ((size_t)1 << 47)

static void check_type(const struct memgc_type *type)
{
    if (!type || !type->name)
        os_fatal("an object is allocated with no type, or with a type that has no name");
    if ((uintptr_t)type >> MEMGC_SIZE_SHIFT_)
        os_fatal("type \"%s\" lies above the first 2^48 addresses", type->name);
    if (type->element == MEMGC_REFS && type->size % WORD_BYTES != 0)
        os_fatal("type \"%s\" has references after a fixed part of %zu bytes, which is not a "
                 "multiple of 8",
                 type->name, type->size);
    if (type->element == MEMGC_TRACED)
        traced_check_type(type);
    for (size_t i = 0; i < type->field_count; i++) {
        const struct memgc_field *field = &type->fields[i];
        if (field->offset % WORD_BYTES != 0 || field->offset + WORD_BYTES > type->size)
            os_fatal("field \"%s\" of type \"%s\" is not an aligned word of its fixed part",
                     field->name, type->name);
    }
}

static word *try_old(struct mutator *self, size_t words)
{
    struct memgc_heap *heap = self->heap;
    heap_lock(heap);
    word *cell = space_allocate(&heap->space, &heap->workers[0].runs,
                                heap_cell_words(heap, words, NULL), heap_room_bytes(heap));
    if (cell) {
        if (major_is_marking(&heap->major))
            cell_set(cell, space_mark_bitmap(&heap->space), true);
        heap->space.object_words += words;
        heap->major.grown_words += words;
        if (nursery_charge(&heap->nursery, words) || pace_slice_is_owed(heap))
            self->wanted_cause = "old allocation";
    }
    heap_unlock(heap);
    if (cell)
        large_zero(cell, words);
    return cell;
}

static word *take_old(struct mutator *self, size_t words)
{
    word *cell = try_old(self, words);
    while (!cell) {
        /* The last try is made before other threads can take what the collection frees. */
        if (world_try_stop(self)) {
            collect_stopped(self, MEMGC_FULL, "out of memory");
            cell = try_old(self, words);
            world_resume(self->heap, self);
            break;
        }
        cell = try_old(self, words);
    }
    return cell;
}

/* Returns false if the object must be born old. */
static inline bool make_room(struct mutator *self, size_t words)
{
    while (self->inline_part.cursor_ + words * WORD_BYTES > self->chunk_end) {
        enum nursery_refill result = nursery_refill(self);
        if (result == NURSERY_NO_MEMORY)
            return false;
        if (result == NURSERY_FULL)
            collect_if_first(self, "nursery full");
        else if (self->inline_part.cursor_ + words * WORD_BYTES > self->chunk_end)
            return false; /* every gap between in-place objects may be too short */
    }
    return true;
}

static inline word *bump(struct mutator *self, size_t words)
{
    mutator_count_allocated(self);
    word *cell = (word *)self->inline_part.cursor_;
    self->counted_to = self->inline_part.cursor_ += words * WORD_BYTES;
    return cell;
}

static word *take_young(struct mutator *self, size_t words)
{
    /* The old space may still have free cells. */
    return make_room(self, words) ? bump(self, words) : take_old(self, words);
}

/* The padding is an empty object, so that the nursery can still be walked. */
static word *take_aligned(struct mutator *self, size_t words)
{
    static const struct memgc_type padding_type = {.name = "padding"};
    if (words >= YOUNG_MAX_WORDS || !make_room(self, words + 1))
        return take_old(self, words);
    if (self->inline_part.cursor_ % 16 == 0)
        *bump(self, 1) = header_make(&padding_type, 1, 0);
    return bump(self, words);
}

static word *take(struct mutator *self, size_t words, enum placement placement)
{
    word *(*attempt)(struct mutator *, size_t) =
        placement == PLACE_ALIGNED ? take_aligned : take_young;
    if (placement == PLACE_PINNED || words > YOUNG_MAX_WORDS)
        attempt = take_old;
    word *cell = attempt(self, words);
    if (cell || !finalizers_are_due(self) || !mutator_has_callbacks(self))
        return cell;
    /* Dead objects stay until their finalisers have run, so run those and try again. */
    mutator_run_callbacks(self);
    return attempt(self, words);
}

static void report_allocation(struct mutator *self, void *object, size_t words, const void *caller)
{
    self->unreported_words += words;
    probe_allocation((uintptr_t)object, words, memgc_type_of(object)->name,
                     !heap_is_young(self->heap, object));
    mutator_count_down(self, (struct sampled_object){object, words, MEMGC_SOURCE_HEAP, caller});
}

/* Runs the collection and the callbacks that this allocation has made due. Returns the object,
 * which may have moved. */
static void *finish(struct mutator *self, void *object)
{
    if (self->wanted_cause || mutator_has_callbacks(self)) {
        mutator_hold(self, values_wrap(&self->heap->values, object));
        mutator_safepoint(self);
        object = value_object(mutator_unhold(self));
    }
    if (object && !heap_is_young(self->heap, object))
        barrier_remember_fields(self, object);
    mutator_set_limit(self);
    if (!object)
        errno = ENOMEM;
    return object;
}

void *allocate(struct mutator *self, const struct memgc_type *type, size_t length,
               enum placement placement, const void *caller)
{
    check_type(type);
    mutator_safepoint(self);
    if (self->heap->options.stress)
        collect_if_first(self, "stress");
    if (length > MAX_OBJECT_BYTES || type->size > MAX_OBJECT_BYTES)
        return finish(self, NULL);

    size_t bytes = type->size + length * (type->element == MEMGC_REFS ? WORD_BYTES : 1);
    size_t words = 1 + (bytes + WORD_BYTES - 1) / WORD_BYTES;
    word *cell = take(self, words, placement);
    if (!cell)
        return finish(self, NULL);
    *cell = header_make(type, words, bytes);
    if (placement == PLACE_PINNED && !identity_fix(self->heap, cell + 1))
        return finish(self, NULL);
    report_allocation(self, cell + 1, words, caller);
    return finish(self, cell + 1);
}

void *memgc_new_slow_(struct memgc_mutator *mutator, const struct memgc_type *type, size_t length)
{
    return allocate(mutator_of(mutator), type, length, PLACE_ANYWHERE, __builtin_return_address(0));
}

void *memgc_new_pinned(struct memgc_mutator *mutator, const struct memgc_type *type, size_t length)
{
    return allocate(mutator_of(mutator), type, length, PLACE_PINNED, __builtin_return_address(0));
}

void *memgc_new_aligned(struct memgc_mutator *mutator, const struct memgc_type *type, size_t length)
{
    struct mutator *self = mutator_of(mutator);
    if (!self->heap->values.aligned)
        os_fatal("memgc_new_aligned() needs a heap with the flag MEMGC_ALIGN_16");
    return allocate(self, type, length, PLACE_ALIGNED, __builtin_return_address(0));
}
