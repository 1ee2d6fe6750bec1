/* Allocation and arrays for the command, which can only exit if memory runs out.
 * Nothing here returns NULL, and free() frees it all. */
#ifndef TOOLS_SUPPORT_MEMORY_H
#define TOOLS_SUPPORT_MEMORY_H

#include <stdlib.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof(array)[0])

/* Exits. For a structure that stops at a limit of its own, before it takes all memory. */
_Noreturn void memory_exhausted(const char *message);

/* Returns `pointer`, which another allocator gave, unless it is NULL. */
void *must(void *pointer) __attribute__((returns_nonnull));

/* An array of zeros. */
void *must_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_realloc(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Returns `array`, moved if need be, with room for `count` elements; the new ones are zero.
 * Capacity doubles, so call it before each append. */
void *must_grow(void *array, size_t *capacity, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* The same in place, with no call while there is room. Arguments are evaluated more than once. */
#define GROW(array, capacity, count)                                                      \
    do {                                                                                  \
        if ((count) > (capacity) || !(array))                                             \
            (array) = must_grow(array, &(capacity), count, sizeof(__typeof__(*(array)))); \
    } while (0)

/* Adds a value, which is evaluated once, at the end of such an array. */
#define APPEND(array, count, capacity, ...) \
    do {                                    \
        GROW(array, capacity, (count) + 1); \
        (array)[count] = (__VA_ARGS__);     \
        (count)++;                          \
    } while (0)

/* As qsort(), but an empty array may be NULL. */
#define SORT(array, count, compare) \
    ((count) > 1 ? qsort(array, count, sizeof(__typeof__(*(array))), compare) : (void)0)

/* -1, 0 or 1, for the functions that SORT() calls. Join several keys with `?:`. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
