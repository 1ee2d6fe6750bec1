/* The program's own mappings: which addresses each still has, and how much of it is resident.
 *
 * Every range is known here, so that mremap() can be followed, but only a mapping that was sampled
 * has a number and is in the trace. Partial unmaps may leave it as several ranges.
 */
#ifndef ENCODER_MAPPING_TABLE_H
#define ENCODER_MAPPING_TABLE_H

#include "base/word_table.h"
#include "channel/messages.h"
#include "encoder/range_set.h"

#include <memgc/trace.h>

/* Zeros are none. A range's `mapping` is its number plus one, or 0. */
struct mappings {
    struct range_set ranges;
    uint64_t next_number;
    struct word_table bytes;    /* by `mapping`, as last written */
    struct word_table resident; /* likewise */
    struct word_table remaps;   /* the tickets of those under way that began in a mapping */
    uint64_t resident_bytes;    /* of all ranges, as last written */
    bool measured;
};

/* Addresses of which so many bytes were found in memory. */
struct resident_run {
    uint64_t start, end;
    uint64_t resident_bytes;
};

struct encoder;

void memgc_mappings_follow(struct encoder *encoder, const struct range_message *message);

/* Sets the number and size of a sampled mapping. Returns false if no new one starts there. */
bool memgc_mappings_number(struct encoder *encoder, uint64_t start,
                           struct memgc_trace_allocation *mapping);

/* Writes what has changed. The runs are in order, and what lies between them is not resident. */
void memgc_mappings_write_resident(struct encoder *encoder, uint64_t time_ns,
                                   const struct resident_run *runs, size_t count);

void memgc_mappings_clear(struct mappings *mappings);

#endif
