/* Stacks that an adapter has captured for itself, as keys. The encoder hears what a key means
 * before the first stack that has it. */
#include "base/hash.h"
#include "runtime/producer/modules.h"
#include "runtime/producer/samples.h"

#include <assert.h>

enum {
    LOCATION_BYTES =
        sizeof(struct location_message) + 2 * PRODUCER_MAX_INLINED * MESSAGE_NAME_BYTES,
};
static_assert(LOCATION_BYTES <= +POOL_MESSAGE_BYTES, "the longest location can be reserved");

static bool send_location(uint64_t key, const struct producer_location *location)
{
    uintptr_t place = (uintptr_t)location->address;
    if (location->count == 0 && memgc_modules_place(&place, 1) &&
        (!memgc_modules_announce(place, false) || memgc_modules_place(&place, 1)))
        return false;

    struct draft draft = {0};
    struct location_message *message = memgc_draft_begin(&draft, MESSAGE_LOCATION, LOCATION_BYTES);
    if (!message)
        return false;
    message->key = key;
    message->place = place;
    message->count = location->count;
    char *end = message->names;
    for (size_t i = 0; i < location->count; i++) {
        const struct producer_frame *frame = &location->frames[i];
        message->frames[i].line = frame->line;
        message->frames[i].first_column = frame->first_column;
        message->frames[i].last_column = frame->last_column;
        end = memgc_draft_text(end, frame->function, MESSAGE_NAME_BYTES);
        end = memgc_draft_text(end, frame->file, MESSAGE_NAME_BYTES);
    }
    memgc_draft_send(&draft, end);
    return true;
}

/* The cache has two entries for a key, so that two keys of one hot stack seldom evict each other.
 * A key that is described twice costs only time. */
static _Atomic uint64_t *known_pair(uintptr_t key)
{
    return &memgc_process.producers->known_keys[hash_word(key) % (PROCESS_KNOWN_KEYS / 2) * 2];
}

static inline bool is_known(uintptr_t key)
{
    _Atomic uint64_t *pair = known_pair(key);
    return pair[0] == (key | PLACE_KEY) || pair[1] == (key | PLACE_KEY);
}

static void describe(const struct producer_stack *stack, uintptr_t key)
{
    struct producer_location location = {0};
    stack->describe(key, &location);
    _Atomic uint64_t *pair = known_pair(key);
    if (send_location(key | PLACE_KEY, &location))
        pair[1] = atomic_exchange(&pair[0], key | PLACE_KEY);
}

/* Writes the part of a stack that differs from the lane's last. The keys that the lane's last stack
 * shares were described for that one. If `check` finds another that has not been, nothing changes,
 * and the result is the number of keys that are not shared; else it is 0. */
static size_t write_given(struct sample_message *message, struct lane_stack *last,
                          const uintptr_t *keys, size_t depth, bool check)
{
    size_t shorter = depth < last->depth ? depth : last->depth;
    size_t kept = 0;
    while (kept < shorter && last->last[kept] == (keys[depth - 1 - kept] | PLACE_KEY))
        kept++;
    size_t fresh = depth - kept;
    for (size_t i = 0; check && i < fresh; i++)
        if (!is_known(keys[i]))
            return fresh;
    for (size_t i = 0; i < fresh; i++)
        message->places[i] = last->last[kept + i] = keys[fresh - 1 - i] | PLACE_KEY;
    message->kept = kept;
    message->fresh = fresh;
    last->depth = depth;
    return 0;
}

sink_token memgc_producer_allocate_at(const struct sink_block *block,
                                      const struct producer_stack *stack)
{
    if (!process_is_sending() || memgc_process_rate() == 0)
        return 0;
    size_t depth = stack->depth < PRODUCER_MAX_DEPTH ? stack->depth : PRODUCER_MAX_DEPTH;
    for (bool check = true;; check = false) {
        struct draft draft = {0};
        struct sample_message *message =
            memgc_draft_begin(&draft, MESSAGE_ALLOCATION, SAMPLE_BYTES);
        if (!message)
            return 0;
        struct lane_stack *last = &memgc_process.producers->stacks[draft.lane];
        size_t fresh = write_given(message, last, stack->keys, depth, check);
        if (fresh == 0) {
            message->cut = stack->cut || depth < stack->depth;
            return memgc_samples_send(&draft, block);
        }
        memgc_draft_cancel(&draft);
        for (size_t i = 0; i < fresh; i++)
            if (!is_known(stack->keys[i]))
                describe(stack, stack->keys[i]);
    }
}
