/* How `memgc why --refresh` makes a thread of libmemgc look for its request.
 *
 * A thread sees a request only on its slow path, which it takes when its limit word is 0. So the
 * command writes that 0 from outside. Each mutator of a process that can be recorded begins an
 * anonymous mapping, whose first page is a region of its own in /proc/PID/maps and begins with a
 * mark. The address of a marked limit word is never put to another use, so a write that comes
 * late does no harm.
 *
 * A command of one release must work with the library of another, so none of this changes.
 */
#ifndef BASE_REMOTE_INTERRUPT_H
#define BASE_REMOTE_INTERRUPT_H

#include <stdint.h>

struct interrupt_mark {
    uint64_t signature;
    uint64_t limit_offset; /* from the mark, within its page */
};

/* It depends on the address, so that a copy of a mark is not one. */
static inline uint64_t interrupt_mark_signature(uint64_t mark_address)
{
    return mark_address ^ UINT64_C(0xd1b54a326d67634e);
}

#endif
