/* The body of a location event: an id and its frames.
 *
 * Names are coded by move-to-front: one list of recent files, and for each a list of its functions.
 */
#ifndef TRACE_LOCATION_CODEC_H
#define TRACE_LOCATION_CODEC_H

#include "trace/bytes.h"
#include "trace/fault.h"
#include "trace/owned_table.h"

#include <memgc/trace.h>

enum { RECENT_NAMES = 31, LOCATION_MAX_FRAMES = UINT8_MAX, LOCATION_MAX_BYTES = 16 * 1024 };

/* Starts zeroed. An encoder keeps hashes of names here, and a decoder the addresses of interned
 * ones. Lists of functions stay where they are; `function_list` moves with `files`, and says where
 * each is, counting from 1. */
struct recent_names {
    uint64_t files[RECENT_NAMES];
    uint64_t function_list[RECENT_NAMES];
    uint64_t functions[RECENT_NAMES][RECENT_NAMES];
    unsigned lists_used;
};

/* Never more than LOCATION_MAX_BYTES: names are cut to fit that. */
size_t memgc_location_bytes_at_most(const struct memgc_trace_location *location);

/* Both return the end of what they wrote. */
uint8_t *memgc_location_encode(struct recent_names *names, uint8_t *out,
                               const struct memgc_trace_location *location);
/* Writes a location of one frame, all but the function's name, which the caller must add. */
uint8_t *memgc_location_encode_open(struct recent_names *names, uint8_t *out, uint64_t id,
                                    const char *file);

/* Reads the frames that follow an id. Their names are interned in `strings`. */
fault memgc_location_decode(struct recent_names *names, struct word_table *strings,
                            struct cursor *in,
                            struct memgc_trace_frame frames[static LOCATION_MAX_FRAMES],
                            size_t *frame_count);
/* Reads what memgc_location_encode_open() wrote after the id, and stops at the function's name. */
fault memgc_location_decode_open(struct recent_names *names, struct word_table *strings,
                                 struct cursor *in, const char **file);

#endif
