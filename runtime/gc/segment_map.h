/* A bit for each place in the address space where a segment in use may lie. Only a heap whose
 * references may point outside it has one, and only the pages with a bit set cost memory.
 *
 * Running mutators read it with no lock. A bit is set once the segment's header is filled in, and
 * is cleared only in a pause.
 */
#ifndef RUNTIME_GC_SEGMENT_MAP_H
#define RUNTIME_GC_SEGMENT_MAP_H

#include "runtime/gc/segment.h"

#include <stdatomic.h>

enum { SEGMENT_MAP_BYTES = (UINT64_C(1) << 48) / SEGMENT_BYTES / 8 };

/* `map` may be NULL. */
static inline void segment_map_set(atomic_uchar *map, const struct segment *segment, bool used)
{
    size_t place = (uintptr_t)segment / SEGMENT_BYTES;
    if (map && used)
        atomic_fetch_or(&map[place / 8], 1U << place % 8);
    else if (map)
        atomic_fetch_and(&map[place / 8], ~(1U << place % 8));
}

/* The segment of a large object may be short, and then other memory lies in the same 2 MiB. */
static inline bool segment_map_covers(const atomic_uchar *map, const void *object)
{
    const struct segment *segment = segment_of(object);
    size_t place = (uintptr_t)segment / SEGMENT_BYTES;
    return atomic_load_explicit(&map[place / 8], memory_order_acquire) >> place % 8 & 1 &&
           (!segment->huge_bytes || cell_of(object) == segment->data);
}

#endif
