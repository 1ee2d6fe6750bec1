/* Remembers the rows of ordinary frames, each reduced to one word.
 *
 * An ordinary frame is found from the stack pointer or the frame pointer, and has its return
 * address in the usual place. Its row is a `shape`, whose bits are:
 *
 *     63..48  the distance from that pointer to the canonical frame address (CFA), in words
 *     47..14  zero
 *         13  the pointer is the frame pointer
 *         12  the frame is the outermost
 *     11..0   how many words below the CFA the frame pointer is saved; 0 if it is not
 *
 * A key is a return address, exclusive-ored with its module's salt. Its low bits pick a slot, which
 * holds the key exclusive-ored with the shape. So one load and one exclusive-or give the shape, and
 * bits 47..14 are zero only if the slot was this key's. A slot is one word, which lets all threads
 * and signal handlers share the cache with no lock and no ordering.
 */
#ifndef RUNTIME_UNWIND_CACHE_H
#define RUNTIME_UNWIND_CACHE_H

#include <stdatomic.h>

#include "runtime/unwind/row.h"

enum {
    CACHE_INDEX_BITS = 14,
    CACHE_SLOTS = 1 << CACHE_INDEX_BITS,

    SHAPE_SIZE_SHIFT = 48,
    SHAPE_FROM_FP = 1 << 13,
    SHAPE_OUTERMOST = 1 << 12,
    SHAPE_FP_SLOT = (1 << 12) - 1,
};

#define SHAPE_MISS ((UINT64_C(1) << SHAPE_SIZE_SHIFT) - CACHE_SLOTS)

/* The salt of every module that cannot be unloaded. It keeps small keys, which an empty slot would
 * match, out of reach of real addresses and of zero. */
#define SALT_PERMANENT UINT64_C(0xa5a5a5a50000)

extern _Atomic uint64_t memgc_unwind_cache[CACHE_SLOTS] __attribute__((visibility("hidden")));

/* The first place to look. */
static inline uint64_t cache_peek(uint64_t key)
{
    return atomic_load_explicit(&memgc_unwind_cache[key % CACHE_SLOTS], memory_order_relaxed) ^ key;
}

/* Looks everywhere. */
uint64_t memgc_unwind_cache_get(uint64_t key);

/* Does nothing if the row is not that of an ordinary frame. */
void memgc_unwind_cache_put(uint64_t key, const struct unwind_row *row);

#endif
