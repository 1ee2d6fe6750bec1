/* The encoder must hear of a module or a key before the first stack that has it. That takes a
 * message, and nobody may hold one lane and wait for another. So a writer that meets a new one
 * gives up its draft, sends what is missing, and starts again. */
#include "runtime/producer/stacks.h"

#include "base/hash.h"
#include "runtime/loader/headers.h"
#include "runtime/producer/interpreter.h"
#include "runtime/producer/modules.h"
#include "runtime/unwind/unwind.h"
#include "trace/facts.h"

#include <assert.h>
#include <errno.h>

enum {
    SAMPLE_BYTES = sizeof(struct sample_message) + MESSAGE_MAX_DEPTH * sizeof(uint64_t) +
                   MESSAGE_LABELS_BYTES + MESSAGE_NAME_BYTES,
    LOCATION_BYTES = sizeof(struct location_message) + 2 * MESSAGE_MAX_INLINED * MESSAGE_NAME_BYTES,
    KEYS_PER_ATTEMPT = 32,
};
static_assert(SAMPLE_BYTES <= +POOL_MESSAGE_BYTES && LOCATION_BYTES <= +POOL_MESSAGE_BYTES,
              "the deepest sample and the longest location can be reserved");
static_assert(+PRODUCER_MAX_DEPTH == MESSAGE_MAX_DEPTH &&
                  +PRODUCER_MAX_INLINED == MESSAGE_MAX_INLINED,
              "adapters are told the channel's limits");

/* What kept an attempt from writing its stack. */
struct missing {
    uintptr_t address; /* in a module that is new, or 0 */
    size_t key_count;
    uintptr_t keys[KEYS_PER_ATTEMPT];
    size_t checked; /* innermost entries that need no second look; so the attempts come to an end */
};

static const struct producer_interpreter *_Atomic present_interpreter;

void memgc_producer_set_interpreter(const struct producer_interpreter *interpreter)
{
    present_interpreter = interpreter;
}

static bool send_location(uint64_t key, const struct producer_location *location, bool in_handler)
{
    uintptr_t place = (uintptr_t)location->address;
    if (location->count == 0 && memgc_modules_place(&place, 1) &&
        (!memgc_modules_announce(place, in_handler) || memgc_modules_place(&place, 1)))
        return false;

    struct draft draft = {.in_handler = in_handler};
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

static bool make_known(uintptr_t key, const struct producer_location *location, bool in_handler)
{
    if (!send_location(key | PLACE_KEY, location, in_handler))
        return false;
    _Atomic uint64_t *pair = known_pair(key);
    pair[1] = atomic_exchange(&pair[0], key | PLACE_KEY);
    return true;
}

/* Not inlined, so that only the first sight of a key pays for the room that a location takes. */
__attribute__((noinline)) static void describe(const struct producer_stack *stack, uintptr_t key)
{
    struct producer_location location = {0};
    stack->describe(key, &location);
    make_known(key, &location, false);
}

__attribute__((noinline)) static bool
describe_interpreted(const struct producer_interpreter *interpreter, uintptr_t key, bool in_handler)
{
    struct interpreted_frame frame;
    if (!interpreter->describe(key, in_handler, &frame))
        return true; /* the next attempt will not meet it */
    struct producer_location location = {
        .count = 1,
        .frames = {{.function = frame.function, .file = frame.file, .line = frame.line}}};
    return make_known(key, &location, in_handler);
}

/* Writes the part of a stack that differs from the lane's last, unless it has a key that is new.
 * `entries` are innermost first, and are places once `tag` is added. A stack with no keys needs no
 * `missing`. Keys that the last stack shares were described for that one. */
__attribute__((always_inline)) static inline bool
write_difference(struct sample_message *message, struct lane_stack *lane, const uintptr_t *entries,
                 size_t depth, uint64_t tag, struct missing *missing)
{
    size_t shorter = depth < lane->depth ? depth : lane->depth;
    size_t kept = 0;
    while (kept < shorter && lane->last[kept] == (entries[depth - 1 - kept] | tag))
        kept++;
    if (missing) {
        size_t i = missing->checked, count = 0;
        for (; i < depth - kept; i++) {
            uintptr_t key = tag ? entries[i] : entries[i] & ~PLACE_KEY;
            if (!((entries[i] | tag) & PLACE_KEY) || is_known(key))
                continue;
            if (count == KEYS_PER_ATTEMPT)
                break;
            missing->keys[count++] = key;
        }
        if (count > 0) {
            missing->checked = i;
            missing->key_count = count;
            return false;
        }
    }
    for (size_t i = kept; i < depth; i++)
        message->places[i - kept] = lane->last[i] = entries[depth - 1 - i] | tag;
    message->kept = kept;
    message->fresh = depth - kept;
    lane->depth = depth;
    return true;
}

static size_t capture(const struct stack_source *source, uintptr_t *addresses, bool *cut)
{
    if (source->ucontext)
        return memgc_unwind_from_signal(source->ucontext, addresses, MESSAGE_MAX_DEPTH, cut);
    return memgc_unwind_from_caller(source->caller, addresses, MESSAGE_MAX_DEPTH, cut);
}

/* Puts keys in the place of the native frames that they run in. Keys that are left over go
 * outermost. Returns the depth, which may be more than `out` has room for. */
static size_t interleave(const struct producer_stack *stack, const uintptr_t *native,
                         size_t native_depth, uintptr_t out[static MESSAGE_MAX_DEPTH])
{
    size_t depth = 0, next = 0;
    for (size_t i = 0; i <= native_depth; i++) {
        size_t count = i < native_depth ? stack->keys_in_frame(stack, next, native[i]) : SIZE_MAX;
        if (count == 0 && depth++ < MESSAGE_MAX_DEPTH)
            out[depth - 1] = native[i] & ~PLACE_KEY;
        for (; count > 0 && next < stack->depth; count--, next++)
            if (depth++ < MESSAGE_MAX_DEPTH)
                out[depth - 1] = stack->keys[next] | PLACE_KEY;
    }
    return depth;
}

/* As memgc_modules_place(), for each run of addresses between keys. */
static uintptr_t place_between_keys(uintptr_t *entries, size_t depth)
{
    uintptr_t missing = 0;
    for (size_t start = 0, end = 0; start < depth && !missing; start = ++end) {
        while (end < depth && !(entries[end] & PLACE_KEY))
            end++;
        missing = memgc_modules_place(entries + start, end - start);
    }
    return missing;
}

/* Stacks are gathered in the lane's own memory, since the thread's stack may have little room. */
static bool write_stack(struct sample_message *message, struct lane_stack *lane,
                        const struct stack_source *source, struct missing *missing)
{
    const struct producer_stack *stack = source->described;
    bool cut = false;
    if (!stack) {
        size_t depth = capture(source, lane->scratch, &cut);
        message->cut = cut;
        missing->address = memgc_modules_place(lane->scratch, depth);
        return !missing->address && write_difference(message, lane, lane->scratch, depth, 0, NULL);
    }
    size_t depth = stack->depth;
    if (stack->keys_in_frame) /* the message's room is free until the difference is written */
        depth = interleave(stack, message->places, capture(source, message->places, &cut),
                           lane->scratch);
    message->cut = cut || stack->cut || depth > MESSAGE_MAX_DEPTH;
    depth = depth < MESSAGE_MAX_DEPTH ? depth : MESSAGE_MAX_DEPTH;
    if (!stack->keys_in_frame)
        return write_difference(message, lane, stack->keys, depth, PLACE_KEY, missing);
    missing->address = place_between_keys(lane->scratch, depth);
    return !missing->address && write_difference(message, lane, lane->scratch, depth, 0, missing);
}

/* An interpreter's adapter may stand between it and malloc. Returns the depth that is left. */
static size_t drop_own_frames(uintptr_t *addresses, uintptr_t *stack_pointers, size_t depth)
{
    struct extent own = loader_module_at(&present_interpreter).extent;
    size_t kept = 0;
    for (size_t i = 0; i < depth; i++) {
        addresses[kept] = addresses[i];
        stack_pointers[kept] = stack_pointers[i];
        kept += !extent_holds(own, addresses[i]) || depth == 1;
    }
    return kept;
}

/* The keys are described now, while the interpreter still has their frames. */
static bool save_stack(struct producer_saved_stack *saved, const struct weave *weave,
                       struct missing *missing)
{
    for (; missing->checked < weave->depth; missing->checked++) {
        uintptr_t entry = weave->out[missing->checked];
        if (missing->key_count == KEYS_PER_ATTEMPT)
            break;
        if (entry & PLACE_KEY && !is_known(entry & ~PLACE_KEY))
            missing->keys[missing->key_count++] = entry & ~PLACE_KEY;
    }
    size_t first = 0;
    while (first < weave->depth && !(weave->out[first] & PLACE_KEY))
        first++;
    saved->cut = weave->cut;
    saved->depth = weave->depth - first;
    memcpy(saved->places, weave->out + first, saved->depth * sizeof *saved->places);
    return missing->key_count == 0;
}

static bool write_woven_stack(struct sample_message *message, struct lane_stack *lane,
                              const struct stack_source *source,
                              const struct producer_interpreter *interpreter,
                              struct missing *missing)
{
    struct weave weave = {
        .native = message->places, .stack_pointers = lane->stack_pointers, .out = lane->scratch};
    weave.native_depth =
        memgc_unwind_with_stack_pointers(source->ucontext, source->caller, message->places,
                                         lane->stack_pointers, MESSAGE_MAX_DEPTH, &weave.cut);
    if (!source->ucontext)
        weave.native_depth =
            drop_own_frames(message->places, lane->stack_pointers, weave.native_depth);
    interpreter->walk(&weave, source->ucontext != NULL);
    memgc_weave_finish(&weave);
    message->cut = weave.cut;
    missing->address = place_between_keys(lane->scratch, weave.depth);
    if (missing->address)
        return false;
    if (source->to_save)
        return save_stack(source->to_save, &weave, missing);
    return write_difference(message, lane, lane->scratch, weave.depth, 0, missing);
}

/* The fact waits for a sample, so that a fork which only goes on to exec still sends nothing. */
static void announce_interpreter(const struct producer_interpreter *interpreter)
{
    static atomic_uint announced_in;
    unsigned trace = memgc_process.trace;
    if (announced_in == trace)
        return;
    memgc_producer_fact(FACT_INTERPRETER, 0, interpreter->name);
    announced_in = trace;
}

/* Unlike the native loop, this one must not go on without a key that a handler could not send. */
__attribute__((noinline)) static struct sample_message *
begin_woven(struct draft *draft, enum message_kind kind, const struct stack_source *source,
            const struct producer_interpreter *interpreter)
{
    int saved_errno = errno;
    if (!draft->in_handler)
        announce_interpreter(interpreter);
    struct sample_message *message = NULL;
    struct missing missing = {0};
    for (bool can_go_on = true; can_go_on; message = NULL) {
        missing.address = missing.key_count = 0;
        message = memgc_draft_begin(draft, kind, SAMPLE_BYTES);
        if (!message || write_woven_stack(message, process_lane_stack(draft->lane), source,
                                          interpreter, &missing))
            break;
        memgc_draft_cancel(draft);
        can_go_on = !missing.address || memgc_modules_announce(missing.address, draft->in_handler);
        for (size_t i = 0; can_go_on && i < missing.key_count; i++)
            can_go_on = is_known(missing.keys[i]) ||
                        describe_interpreted(interpreter, missing.keys[i], draft->in_handler);
    }
    errno = saved_errno;
    return message;
}

bool memgc_producer_save_stack(const void *caller, struct producer_saved_stack *stack)
{
    const struct producer_interpreter *interpreter = present_interpreter;
    struct stack_source source = {.caller = caller, .to_save = stack};
    struct draft draft = {0}; /* only for its lane's memory */
    stack->trace = memgc_process.trace;
    if (!interpreter || memgc_process_rate() == 0 ||
        !begin_woven(&draft, MESSAGE_ALLOCATION, &source, interpreter))
        return false;
    memgc_draft_cancel(&draft);
    return stack->depth > 0;
}

struct sample_message *memgc_stacks_begin_saved(struct draft *draft, enum message_kind kind,
                                                const struct producer_saved_stack *stack)
{
    struct sample_message *message =
        stack->trace == memgc_process.trace ? memgc_draft_begin(draft, kind, SAMPLE_BYTES) : NULL;
    if (message) {
        message->cut = stack->cut;
        write_difference(message, process_lane_stack(draft->lane), stack->places, stack->depth, 0,
                         NULL);
    }
    return message;
}

struct sample_message *memgc_stacks_begin(struct draft *draft, enum message_kind kind,
                                          const struct stack_source *source)
{
    const struct producer_interpreter *interpreter = present_interpreter;
    if (interpreter && !source->described)
        return begin_woven(draft, kind, source, interpreter);
    struct missing missing;
    missing.checked = 0;
    for (;;) {
        missing.address = missing.key_count = 0;
        struct sample_message *message = memgc_draft_begin(draft, kind, SAMPLE_BYTES);
        if (!message || write_stack(message, process_lane_stack(draft->lane), source, &missing))
            return message;
        memgc_draft_cancel(draft);
        if (missing.address && !memgc_modules_announce(missing.address, draft->in_handler))
            return NULL;
        for (size_t i = 0; i < missing.key_count; i++)
            if (!is_known(missing.keys[i]))
                describe(source->described, missing.keys[i]);
    }
}
