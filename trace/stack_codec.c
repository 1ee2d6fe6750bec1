#include "trace/stack_codec.h"

#include "base/hash.h"

#include <stdlib.h>
#include <sys/param.h>

/* The low bits of a code. Each of the first three is a hit, with that many successors. */
enum tag { TAG_NONE, TAG_ONE, TAG_MANY, TAG_MISS, TAG_BITS = 2 };

enum { MAX_RUN = UINT8_MAX };

/* The one of an id's two slots that holds it, or else the one used longer ago. No id goes to its
 * second while its first is empty, so a short trace need not touch the second's pages. */
static unsigned choose_slot(const struct stack_cache *cache, uint64_t id)
{
    uint64_t hash = hash_number(id);
    unsigned first = hash % STACK_SLOTS;
    unsigned second = hash / STACK_SLOTS % STACK_SLOTS;
    if (cache->ids[first] == id || cache->ids[first] == 0)
        return first;
    if (cache->ids[second] == id)
        return second;
    return cache->last_used[first] <= cache->last_used[second] ? first : second;
}

bool memgc_stack_is_cached(const struct stack_encoder *encoder, uint64_t id)
{
    /* Reading a cache that has never been used would only cause page faults. */
    const struct stack_cache *cache = &encoder->cache;
    return cache->clock != 0 && cache->ids[choose_slot(cache, id)] == id;
}

struct cache_check memgc_stack_make_check(const struct stack_encoder *encoder, uint64_t serial)
{
    unsigned slot = hash_number(serial) % STACK_SLOTS;
    return (struct cache_check){slot, encoder->cache.successors[slot], encoder->cache.ids[slot]};
}

size_t memgc_stack_common_prefix(const struct stack_encoder *encoder,
                                 const struct memgc_trace_stack *stack)
{
    size_t most = MIN(encoder->previous_depth, stack->depth);
    size_t prefix = 0;
    while (prefix < most && encoder->previous[prefix] == stack->locations[prefix]->id)
        prefix++;
    return prefix;
}

static uint8_t *put_hit(uint8_t *out, unsigned slot, unsigned run)
{
    out = put_fixed(out, slot << TAG_BITS | MIN(run, TAG_MANY), 2);
    return run >= TAG_MANY ? put_fixed(out, run, 1) : out;
}

/* Returns false, with the cache spoilt, if the codes do not fit. */
static bool encode_codes(struct stack_cache *cache, const struct memgc_trace_stack *stack,
                         struct encoded_stack *out)
{
    uint8_t *at = out->codes;
    unsigned last = 0;
    cache->clock++;
    out->code_count = 0;
    for (size_t i = out->common_prefix; i < stack->depth; out->code_count++) {
        if (at - out->codes > STACK_MAX_BYTES - STACK_CODE_MAX_BYTES)
            return false;
        uint64_t id = stack->locations[i++]->id;
        unsigned slot = choose_slot(cache, id);
        cache->last_used[slot] = cache->clock;
        cache->successors[last] = slot;
        last = slot;
        if (cache->ids[slot] != id) {
            cache->ids[slot] = id;
            at = put_fixed(put_fixed(at, slot << TAG_BITS | TAG_MISS, 2), id, 8);
            continue;
        }
        unsigned run = 0;
        for (; i < stack->depth && run < MAX_RUN; i++, run++) {
            if (cache->ids[cache->successors[last]] != stack->locations[i]->id)
                break;
            last = cache->successors[last];
            cache->last_used[last] = cache->clock;
        }
        at = put_hit(at, slot, run);
    }
    out->bytes = (size_t)(at - out->codes);
    return true;
}

static void encode_innermost(struct stack_encoder *encoder, const struct memgc_trace_stack *stack,
                             size_t depth, struct encoded_stack *out)
{
    struct memgc_trace_stack inner = {
        .locations = stack->locations + (stack->depth - depth), .depth = depth, .cut = true};
    memgc_stack_encode(encoder, &inner, memgc_stack_common_prefix(encoder, &inner), out);
}

void memgc_stack_encode(struct stack_encoder *encoder, const struct memgc_trace_stack *stack,
                        size_t common_prefix, struct encoded_stack *out)
{
    if (stack->depth > MEMGC_TRACE_MAX_DEPTH) {
        encode_innermost(encoder, stack, MEMGC_TRACE_MAX_DEPTH, out);
        return;
    }

    /* Deep stacks are mostly recursion, which takes few bytes, so they are worth a try. */
    if (stack->depth - common_prefix > STACK_CUT_DEPTH)
        encoder->undo = encoder->cache;
    out->common_prefix = common_prefix;
    out->cut = stack->cut;
    if (!encode_codes(&encoder->cache, stack, out)) {
        encoder->cache = encoder->undo;
        encode_innermost(encoder, stack, STACK_CUT_DEPTH, out);
        return;
    }

    encoder->previous_depth = MIN(stack->depth, STACK_KEPT_DEPTH);
    for (size_t i = common_prefix; i < encoder->previous_depth; i++)
        encoder->previous[i] = stack->locations[i]->id;
}

void memgc_stack_decoder_free(struct stack_decoder *decoder)
{
    free(decoder->stack);
}

bool memgc_stack_passes_check(const struct stack_decoder *decoder, const struct cache_check *check)
{
    if (check->slot >= STACK_SLOTS)
        return check->slot == NO_CHECK;
    const struct memgc_trace_location *location = decoder->slots[check->slot];
    return decoder->successors[check->slot] == check->successor &&
           (location ? location->id : 0) == check->location_id;
}

static fault make_room(struct stack_decoder *decoder, size_t depth)
{
    _Static_assert(MEMGC_TRACE_MAX_DEPTH == 1048576, "the message states the limit");
    if (depth > MEMGC_TRACE_MAX_DEPTH)
        return "a stack is deeper than the limit of 1048576 frames";
    size_t capacity = MIN(2 * depth + MAX_RUN, MEMGC_TRACE_MAX_DEPTH);
    void *grown = reallocarray(decoder->stack, capacity, sizeof *decoder->stack);
    if (!grown)
        return memgc_fault_no_memory;
    decoder->stack = grown;
    decoder->capacity = capacity;
    return NULL;
}

/* Adds to the decoder's stack. */
static fault decode_codes(struct stack_decoder *decoder, const struct word_table *locations,
                          struct cursor *restrict in, uint64_t code_count)
{
    size_t depth = decoder->depth;
    unsigned last = 0;
    for (; code_count > 0; code_count--) {
        unsigned code = get_fixed(in, 2);
        unsigned slot = code >> TAG_BITS;
        unsigned run = code & TAG_MISS;
        if (run == TAG_MISS) {
            decoder->slots[slot] = owned_table_find(locations, get_fixed(in, 8));
            run = 0;
        } else if (run == TAG_MANY) {
            run = get_fixed(in, 1);
        }
        if (in->overrun)
            return "a stack runs past its end";
        if (depth + 1 + run > decoder->capacity) {
            fault problem = make_room(decoder, depth + 1 + run);
            if (problem)
                return problem;
        }

        decoder->successors[last] = slot;
        for (last = slot;; last = decoder->successors[last]) {
            const struct memgc_trace_location *location = decoder->slots[last];
            if (!location)
                return "a stack names a location that has not been defined";
            decoder->stack[depth++] = location;
            if (run-- == 0)
                break;
        }
    }
    decoder->depth = depth;
    return NULL;
}

fault memgc_stack_decode(struct stack_decoder *decoder, const struct word_table *locations,
                         struct cursor *in, uint64_t common_prefix, uint64_t code_count,
                         struct memgc_trace_stack *stack)
{
    size_t previous_depth = decoder->depth;
    decoder->depth = MIN(common_prefix, previous_depth);
    fault problem = decode_codes(decoder, locations, in, code_count);
    /* memtrace may share more of a stack than it wrote, having cut it. What was written is then
     * all that is known, and the codes serve only to keep the cache in step. */
    if (common_prefix > previous_depth)
        decoder->depth = previous_depth;
    stack->locations = decoder->stack;
    stack->depth = decoder->depth;
    stack->common_prefix = common_prefix;
    return problem;
}
