#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Cheap, and good enough to pick a slot by its low bits. */
static inline uint64_t hash_word(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

/* One to one. Every bit of the result depends on every bit of `value`. */
static inline uint64_t hash_number(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ value >> 32;
}

/* Never 0, and strong enough to be remembered in place of a name. */
static inline uint64_t hash_bytes(const void *key, size_t length)
{
    const uint8_t *bytes = key;
    uint64_t hash = hash_number(length);
    uint64_t chunk = 0;
    for (size_t i = 0; i < length; i++) {
        chunk = chunk << 8 | bytes[i];
        if (i % 8 == 7)
            hash = hash_number(hash ^ chunk);
    }
    hash = hash_number(hash + chunk + 1);
    return hash ? hash : 1;
}

#endif
