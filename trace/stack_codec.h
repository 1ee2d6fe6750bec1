/* Call stacks in a few bytes each.
 *
 * A stack is the prefix that it shares with the previous one, and then codes. Both sides keep a
 * cache of locations in which each slot also remembers the slot that last followed it. A code names
 * a slot and either fills it, or says how many of the remembered successors come next.
 *
 * Invariant: after each stack, encoder and decoder hold the same locations and successors.
 */
#ifndef TRACE_STACK_CODEC_H
#define TRACE_STACK_CODEC_H

#include "trace/fault.h"
#include "trace/owned_table.h"
#include "trace/packet.h"

#include <memgc/trace.h>

enum {
    STACK_SLOTS = 1 << 14,
    STACK_CODE_MAX_BYTES = 10,
    /* A stack whose codes would take more than STACK_MAX_BYTES is cut to this depth, which fits. */
    STACK_CUT_DEPTH = 2048,
    STACK_MAX_BYTES = STACK_CUT_DEPTH * STACK_CODE_MAX_BYTES,
    /* The longest prefix that an encoder can share. */
    STACK_KEPT_DEPTH = 32 * 1024,
};

struct stack_cache {
    uint64_t ids[STACK_SLOTS]; /* 0 in an empty slot */
    uint16_t successors[STACK_SLOTS];
    uint32_t last_used[STACK_SLOTS]; /* by `clock`; wrapping only makes for a worse choice */
    uint32_t clock;
};

/* Starts zeroed. It is large, but the pages that deep stacks alone need stay untouched. */
struct stack_encoder {
    struct stack_cache cache;
    size_t previous_depth;
    uint64_t previous[STACK_KEPT_DEPTH];
    struct stack_cache undo;
};

struct encoded_stack {
    size_t common_prefix;
    size_t code_count;
    bool cut;
    size_t bytes;
    uint8_t codes[STACK_MAX_BYTES];
};

size_t memgc_stack_common_prefix(const struct stack_encoder *encoder,
                                 const struct memgc_trace_stack *stack);
bool memgc_stack_is_cached(const struct stack_encoder *encoder, uint64_t id);
struct cache_check memgc_stack_make_check(const struct stack_encoder *encoder, uint64_t serial);
/* `common_prefix` is what memgc_stack_common_prefix() gave. */
void memgc_stack_encode(struct stack_encoder *encoder, const struct memgc_trace_stack *stack,
                        size_t common_prefix, struct encoded_stack *out);

/* Starts zeroed. */
struct stack_decoder {
    const struct memgc_trace_location *slots[STACK_SLOTS];
    uint16_t successors[STACK_SLOTS];
    const struct memgc_trace_location **stack;
    size_t depth;
    size_t capacity;
};

void memgc_stack_decoder_free(struct stack_decoder *decoder);
bool memgc_stack_passes_check(const struct stack_decoder *decoder, const struct cache_check *check);
/* `locations` has them by id. Sets all of *stack but `cut`. */
fault memgc_stack_decode(struct stack_decoder *decoder, const struct word_table *locations,
                         struct cursor *in, uint64_t common_prefix, uint64_t code_count,
                         struct memgc_trace_stack *stack);

#endif
