/* Values are NaN-boxed. A double stands for itself, and all else hides in NaNs that no arithmetic
 * makes:
 *
 *     fffc  address | tag     a reference
 *     fffd  48 bits           an integer
 *     fffe  0                 nil, which is both the empty list and false
 *
 * So the zeros of a new object are the double 0.0, which the collector leaves alone.
 */
#ifndef EXAMPLES_INTERPRETER_VALUE_H
#define EXAMPLES_INTERPRETER_VALUE_H

#include <memgc.h>

#include <stdbool.h>
#include <string.h>

typedef void *value;

#define BOX_MASK (UINT64_C(0xffff) << 48)
#define REFERENCE_BOX (UINT64_C(0xfffc) << 48)
#define INTEGER_BOX (UINT64_C(0xfffd) << 48)
#define NIL ((value)(UINT64_C(0xfffe) << 48))

/* The commonest kinds are told by a reference's low bits, and the others by their type. */
enum tag { TAG_OBJECT, TAG_PAIR, TAG_PROCEDURE, TAG_MASK = 7 };

struct pair {
    value car, cdr;
};

struct symbol {
    value global, next;
    bool defined;
    char name[];
};

/* A closure is in the heap and has no `call`. A primitive is static data. */
struct procedure {
    value (*call)(value *arguments);
    size_t arity;
    value parameters, body;
    value scope; /* a list of (symbol . value) */
};

/* The real and the imaginary part, in one register. In memory it needs 16-byte alignment. */
typedef double complex_number __attribute__((vector_size(16)));

extern const struct memgc_type pair_type, symbol_type, closure_type, complex_type;

static inline value box(const void *object, enum tag tag)
{
    return (value)(REFERENCE_BOX | (uintptr_t)object | tag);
}

static inline void *unbox(value item)
{
    return (void *)((uintptr_t)item & ~(BOX_MASK | TAG_MASK));
}

static inline bool has_tag(value item, enum tag tag)
{
    return ((uintptr_t)item & (BOX_MASK | TAG_MASK)) == (REFERENCE_BOX | tag);
}

static inline bool is_a(value item, const struct memgc_type *type)
{
    return has_tag(item, TAG_OBJECT) && memgc_type_of(unbox(item)) == type;
}

static inline bool is_integer(value item)
{
    return ((uintptr_t)item & BOX_MASK) == INTEGER_BOX;
}

static inline value from_integer(uint64_t number)
{
    return (value)(INTEGER_BOX | (number & ~BOX_MASK));
}

static inline int64_t to_integer(value item)
{
    return (int64_t)((uintptr_t)item << 16) >> 16;
}

static inline bool is_float(value item)
{
    return (uintptr_t)item < REFERENCE_BOX;
}

/* A NaN may have any bits, and must not pass for a box. */
static inline value from_float(double number)
{
    value item;
    number = __builtin_isnan(number) ? __builtin_nan("") : number;
    memcpy(&item, &number, sizeof item);
    return item;
}

static inline double to_float(value item)
{
    double number;
    memcpy(&number, &item, sizeof number);
    return number;
}

/* These fail unless the value is of the right kind. */
void *as(value item, const struct memgc_type *type);
struct pair *as_pair(value item);
value car(value pair);
value cdr(value pair);

/* Replaces the top two items of the stack with their pair. */
void cons_top(void);
/* The arguments need not be rooted. */
value cons(value first, value rest);

/* Symbols are pinned and never die, so they need no rooting. */
value intern(const char *name);

#endif
