/* Allocation for the command, which has nothing better to do than exit if memory runs out.
 * Nothing here returns NULL, and free() frees it all. */
#ifndef TOOLS_SUPPORT_MEMORY_H
#define TOOLS_SUPPORT_MEMORY_H

#include <stddef.h>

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

/* Adds a value at the end of such an array. The first three are evaluated more than once. */
#define APPEND(array, count, capacity, ...)                                    \
    do {                                                                       \
        (array) = must_grow(array, &(capacity), (count) + 1, sizeof *(array)); \
        (array)[count] = (__VA_ARGS__);                                        \
        (count)++;                                                             \
    } while (0)

#endif
