/* How the mmap adapter reports the program's mappings. The rules of producer.h hold. Ranges are
 * whole pages. Until a trace has a mapping, those that end or move cost no message. */
#ifndef RUNTIME_PRODUCER_MAPPING_MESSAGES_H
#define RUNTIME_PRODUCER_MAPPING_MESSAGES_H

#include "runtime/loader/headers.h"
#include "runtime/producer/producer.h"

/* A new mapping, which takes the place of whatever was there. */
void memgc_producer_map(struct address_range range);

/* Ends what lies in the range. Call it before the addresses can be used again. */
void memgc_producer_unmap(struct address_range range);

/* These bracket mremap(), whose outcome is known only once the old addresses may be another
 * thread's. The first returns a ticket, or 0 if the second is not needed. Either range may be
 * empty. `made` counts as a mapping only if there was one at `start`. */
uint64_t memgc_producer_begin_remap(uintptr_t start);
void memgc_producer_end_remap(uint64_t ticket, struct address_range gone,
                              struct address_range made);

/* Gives its samples and its stack to the mapping that this thread has just reported. */
void memgc_producer_sample_mapping(uintptr_t start, uint64_t samples, const char *type,
                                   const void *caller);

#endif
