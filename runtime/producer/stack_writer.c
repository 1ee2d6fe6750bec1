/* The encoder must be told of a module or a key before the first stack that has it. That takes a
 * message, and a thread must not wait for a lane while it holds another. So a writer that finds a
 * new one cancels its draft, sends what is missing, and starts again. */
#include "runtime/producer/stack_writer.h"

#include "base/hash.h"
#include "runtime/loader/headers.h"
#include "runtime/producer/module_numbers.h"
#include "runtime/unwind/spare_stack.h"
#include "runtime/unwind/unwind.h"
#include "trace/facts.h"

#include <assert.h>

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
    size_t checked; /* innermost entries that are not checked again, so that the loop ends */
};

static struct producer_interpreter *_Atomic interpreters; /* the list only grows */

void memgc_producer_set_interpreter(struct producer_interpreter *interpreter, bool is_active)
{
    struct producer_interpreter *_Atomic *link = &interpreters;
    for (uint16_t number = 1; is_active; number++) {
        struct producer_interpreter *found = NULL;
        if (atomic_compare_exchange_strong(link, &found, interpreter) || found == interpreter) {
            interpreter->number = number;
            break;
        }
        link = &found->next;
    }
    interpreter->is_active = is_active;
}

static struct producer_interpreter *first_active(struct producer_interpreter *interpreter)
{
    while (interpreter && !interpreter->is_active)
        interpreter = interpreter->next;
    return interpreter;
}

#define FOR_EACH_INTERPRETER(each)                                                \
    for (struct producer_interpreter * (each) = first_active(interpreters); each; \
         (each) = first_active((each)->next))

static uintptr_t key_salt(const struct producer_interpreter *interpreter)
{
    return hash_number(interpreter->number) >> 2;
}

static bool send_location(uint64_t key, const struct producer_location *location,
                          uint16_t interpreter, bool in_handler)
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
    message->interpreter = interpreter;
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

static bool make_known(uintptr_t key, const struct producer_location *location,
                       uint16_t interpreter, bool in_handler)
{
    if (!send_location(key | PLACE_KEY, location, interpreter, in_handler))
        return false;
    _Atomic uint64_t *pair = known_pair(key);
    pair[1] = atomic_exchange(&pair[0], key | PLACE_KEY);
    return true;
}

/* Not inlined, so that only a new key pays for the stack space that a location takes. */
__attribute__((noinline)) static bool describe(const struct producer_stack *stack, uintptr_t key)
{
    struct producer_location location = {0};
    stack->describe(key, &location);
    return make_known(key, &location, 0, false);
}

__attribute__((noinline)) static bool describe_interpreted(uintptr_t key, bool in_handler)
{
    FOR_EACH_INTERPRETER(interpreter) {
        struct interpreted_frame frame;
        KEEP_ERRNO;
        bool has_key = interpreter->describe(key ^ key_salt(interpreter), in_handler, &frame);
        if (!has_key)
            continue;
        struct producer_location location = {
            .count = 1,
            .frames = {{.function = frame.function, .file = frame.file, .line = frame.line}}};
        return make_known(key, &location, interpreter->number, in_handler);
    }
    return true; /* it has left the stack, so the next attempt will not need it */
}

/* Returns true if the first `depth` entries have no new key. They are places once `tag` is added.
 */
static inline bool check_keys(const uintptr_t *entries, size_t depth, uint64_t tag,
                              struct missing *missing)
{
    size_t i = missing->checked, count = 0;
    for (; i < depth && count < KEYS_PER_ATTEMPT; i++) {
        uintptr_t key = entries[i] & ~PLACE_KEY;
        if ((entries[i] | tag) & PLACE_KEY && !is_known(key))
            missing->keys[count++] = key;
    }
    missing->checked = i;
    missing->key_count = count;
    return count == 0;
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
    if (missing && !check_keys(entries, depth - kept, tag, missing))
        return false;
    for (size_t i = kept; i < depth; i++)
        message->places[i - kept] = lane->last[i] = entries[depth - 1 - i] | tag;
    message->kept = kept;
    message->fresh = depth - kept;
    lane->depth = depth;
    return true;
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

/* Drops the frames of an adapter that stands between an interpreter and malloc. Clears PLACE_KEY,
 * which a corrupt return address may have. */
static void clean_native_frames(struct stack_merge *merge, bool in_handler)
{
    struct address_range own =
        in_handler ? (struct address_range){0} : loader_module_at(&interpreters).range;
    size_t kept = 0;
    for (size_t i = 0; i < merge->depth; i++) {
        uintptr_t address = merge->entries[i];
        merge->entries[kept] = address & ~PLACE_KEY;
        merge->stack_pointers[kept] = merge->stack_pointers[i];
        kept += !range_holds(own, address) || merge->depth == 1;
    }
    merge->depth = kept;
}

/* The message's own room is free until the difference is written, and holds the open group. */
__attribute__((noinline)) static bool write_merged_stack(struct sample_message *message,
                                                         struct lane_stack *lane,
                                                         const struct stack_source *source,
                                                         struct missing *missing)
{
    KEEP_ERRNO;
    bool in_handler = source->ucontext != NULL;
    struct stack_merge merge = {
        .entries = lane->scratch, .stack_pointers = lane->stack_pointers, .group = message->places};
    merge.depth =
        memgc_unwind_with_stack_pointers(source->ucontext, source->caller, merge.entries,
                                         merge.stack_pointers, MESSAGE_MAX_DEPTH, &merge.cut);
    clean_native_frames(&merge, in_handler);
    FOR_EACH_INTERPRETER(interpreter) {
        merge.key_salt = key_salt(interpreter);
        interpreter->walk(&merge, in_handler);
        memgc_merge_finish(&merge);
    }
    message->cut = merge.cut;
    missing->address = place_between_keys(merge.entries, merge.depth);
    if (missing->address)
        return false;
    return write_difference(message, lane, merge.entries, merge.depth, 0, missing);
}

/* Stacks are gathered in the lane's own memory, since the thread's stack may have little room. */
static bool write_stack(struct sample_message *message, struct lane_stack *lane,
                        const struct stack_source *source, struct missing *missing)
{
    const struct producer_stack *stack = source->described;
    if (stack) {
        size_t depth = stack->depth < MESSAGE_MAX_DEPTH ? stack->depth : MESSAGE_MAX_DEPTH;
        message->cut = stack->cut || depth < stack->depth;
        return write_difference(message, lane, stack->keys, depth, PLACE_KEY, missing);
    }
    if (first_active(interpreters))
        return write_merged_stack(message, lane, source, missing);
    bool cut;
    size_t depth =
        source->ucontext
            ? memgc_unwind_from_signal(source->ucontext, lane->scratch, MESSAGE_MAX_DEPTH, &cut)
            : memgc_unwind_from_caller(source->caller, lane->scratch, MESSAGE_MAX_DEPTH, &cut);
    message->cut = cut;
    missing->address = memgc_modules_place(lane->scratch, depth);
    return !missing->address && write_difference(message, lane, lane->scratch, depth, 0, NULL);
}

/* The facts wait for a sample, so that a fork which only goes on to exec still sends nothing. */
static void announce_interpreters(void)
{
    FOR_EACH_INTERPRETER(interpreter) {
        unsigned trace = memgc_process.trace;
        if (interpreter->announced_in != trace) {
            memgc_producer_fact(FACT_INTERPRETER, interpreter->number, interpreter->name);
            interpreter->announced_in = trace;
        }
    }
}

/* Returns false if a message could not be sent. */
static bool send_missing(const struct stack_source *source, const struct missing *missing,
                         bool in_handler)
{
    bool sent = !missing->address || memgc_modules_announce(missing->address, in_handler);
    for (size_t i = 0; sent && i < missing->key_count; i++) {
        uintptr_t key = missing->keys[i];
        if (!is_known(key))
            sent = source->described ? describe(source->described, key)
                                     : describe_interpreted(key, in_handler);
    }
    return sent;
}

__attribute__((noinline)) static struct sample_message *
begin_here(struct draft *draft, enum message_kind kind, const struct stack_source *source)
{
    if (!draft->in_handler && !source->described)
        announce_interpreters();
    struct missing missing;
    missing.checked = 0;
    do {
        missing.address = missing.key_count = 0;
        struct sample_message *message = memgc_draft_begin(draft, kind, SAMPLE_BYTES);
        if (!message || write_stack(message, process_lane_stack(draft->lane), source, &missing))
            return message;
        memgc_draft_cancel(draft);
    } while (send_missing(source, &missing, draft->in_handler));
    return NULL;
}

struct begin_call {
    struct draft *draft;
    enum message_kind kind;
    const struct stack_source *source;
    struct sample_message *message;
};

static void make_begin_call(void *context)
{
    struct begin_call *call = context;
    call->message = begin_here(call->draft, call->kind, call->source);
}

/* A runtime that describes its stacks may take its locks for that, so it stays on its own stack. */
struct sample_message *memgc_stacks_begin(struct draft *draft, enum message_kind kind,
                                          const struct stack_source *source)
{
    if (stack_has_room() || source->described)
        return begin_here(draft, kind, source);
    struct begin_call call = {draft, kind, source, NULL};
    memgc_call_with_room(make_begin_call, &call);
    return call.message;
}
