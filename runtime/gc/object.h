/* Objects as the collector sees them.
 *
 * A `cell` is the address of an object's header, one word before the `object` that the program
 * holds. A minor collection replaces the header of a young object with the address of its copy,
 * which is told from a header by its size of zero.
 */
#ifndef RUNTIME_GC_OBJECT_H
#define RUNTIME_GC_OBJECT_H

#include <memgc/object.h>

#include <stdbool.h>

/* The program gives its objects types of its own, hence may_alias. */
typedef uintptr_t __attribute__((may_alias)) word;
typedef void *__attribute__((may_alias)) reference;

enum { WORD_BYTES = sizeof(word), YOUNG_MAX_WORDS = MEMGC_YOUNG_WORDS_ };
_Static_assert(WORD_BYTES == 8, "a header needs 64 bits");

/* Fills freed memory in the checking modes. As a pointer it faults. */
#define POISON ((word)0xdeadbeefdeadbee8)

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline word *cell_of(const void *object)
{
    return (word *)object - 1;
}

static inline bool is_object(const void *value)
{
    return value && (uintptr_t)value % WORD_BYTES == 0;
}

static inline word header_make(const struct memgc_type *type, size_t words, size_t bytes)
{
    return min_size(words, MEMGC_SIZE_ELSEWHERE_) << MEMGC_SIZE_SHIFT_ | (word)type | (-bytes & 7);
}

static inline const struct memgc_type *header_type(word header)
{
    return (const struct memgc_type *)(header & (((word)1 << MEMGC_SIZE_SHIFT_) - WORD_BYTES));
}

static inline bool header_is_forward(word header)
{
    return header >> MEMGC_SIZE_SHIFT_ == 0;
}

/* With the header. */
static inline size_t object_words(const void *object)
{
    size_t words = *cell_of(object) >> MEMGC_SIZE_SHIFT_;
    return __builtin_expect(words == MEMGC_SIZE_ELSEWHERE_, 0) ? memgc_words_slow_(object) : words;
}

static inline reference *object_field(void *object, const struct memgc_type *type, size_t index)
{
    return (reference *)((char *)object + type->fields[index].offset);
}

static inline reference *object_elements(void *object, const struct memgc_type *type)
{
    return (reference *)((char *)object + type->size);
}

/* How many of the object's elements are references. */
static inline size_t object_element_refs(const void *object, const struct memgc_type *type)
{
    return type->element == MEMGC_REFS ? object_words(object) - 1 - type->size / WORD_BYTES : 0;
}

/* Calls `visit` on each slot that the object's trace function passes on; see traced.c. */
void traced_each_slot(void *object, void (*visit)(reference *slot, void *context), void *context);

/* Calls `visit` on each of the object's references. Being inlined, it calls it directly.
 * The last field comes first: a visitor with a stack then goes down the first field first, and lays
 * its copies out in the order in which programs tend to walk them. */
ALWAYS_INLINE void object_each_slot(void *object, void (*visit)(reference *slot, void *context),
                                    void *context)
{
    const struct memgc_type *type = memgc_type_of(object);
    const struct memgc_field *fields = type->fields;
    for (size_t left = type->field_count; left > 0; left--)
        visit((reference *)((char *)object + fields[left - 1].offset), context);
    if (type->element == MEMGC_TRACED)
        traced_each_slot(object, visit, context);
    if (type->element != MEMGC_REFS)
        return;
    reference *slot = object_elements(object, type);
    for (size_t left = object_element_refs(object, type); left > 0; left--, slot++)
        visit(slot, context);
}

/* A cached copy of the last type that a loop met. Most objects have the type of the one before, so
 * the branch on that is well predicted. The processor then reads an object's slots without waiting
 * for the loads of its header and its type, which would be most of the cost of following a list. */
struct layout {
    const struct memgc_type *type;
    size_t field_count;
    size_t first_offset;    /* of a field, if there is one */
    size_t elements_offset; /* if they are references, or else one of the next two */
};

#define LAYOUT_BYTES SIZE_MAX
#define LAYOUT_TRACED (SIZE_MAX - 1)

ALWAYS_INLINE void layout_follow(struct layout *layout, const void *object)
{
    const struct memgc_type *type = memgc_type_of(object);
    if (type != layout->type)
        *layout = (struct layout){
            .type = type,
            .field_count = type->field_count,
            .first_offset = type->field_count ? type->fields[0].offset : 0,
            .elements_offset = type->element == MEMGC_BYTES  ? LAYOUT_BYTES
                               : type->element == MEMGC_REFS ? type->size
                                                             : LAYOUT_TRACED,
        };
}

static inline void poison(word *start, size_t words)
{
    for (size_t i = 0; i < words; i++)
        start[i] = POISON;
}

#endif
