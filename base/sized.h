/* Structs that begin with their size, which a program may know in an older or a newer form. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* The size of the form that ends with `member`. Unlike sizeof, it stays as the struct grows. */
#define SIZED_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

/* A size of this or more was never set by its caller. */
enum { SIZED_ABSURD_BYTES = 4096 };

/* Copies a caller's struct. The members that an older form lacks become zeros, which stand for
 * their defaults. Returns false if it is shorter than `least_bytes`, ends inside one of our words,
 * or sets a member that this release lacks. */
static inline bool sized_read(void *to, size_t to_bytes, const void *from, size_t least_bytes)
{
    size_t bytes = *(const size_t *)from;
    if (bytes < least_bytes || bytes >= SIZED_ABSURD_BYTES ||
        (bytes < to_bytes && bytes % sizeof(size_t) != 0))
        return false;
    for (size_t at = to_bytes; at < bytes; at++)
        if (((const char *)from)[at])
            return false;
    memset(to, 0, to_bytes);
    memcpy(to, from, bytes < to_bytes ? bytes : to_bytes);
    return true;
}

#endif
