#include "encoder/encoder.h"

#include "trace/facts.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>

static_assert(+MESSAGE_MAX_LABELS == MEMGC_TRACE_MAX_LABELS, "a trace has room for every label");

/* A value in `blocks` is a block's number, above a bit that is set until it leaves the nursery. */
enum { BLOCK_IS_YOUNG = 1 };

static uint64_t block_value(uint64_t number, bool young)
{
    return number << 1 | young;
}

static uint64_t since_start_ns(const struct encoder *encoder, uint64_t time_ns)
{
    return time_ns > encoder->start_ns ? time_ns - encoder->start_ns : 0;
}

void memgc_encoder_write(struct encoder *encoder, uint64_t time_ns, struct memgc_trace_event *event)
{
    event->time_us = since_start_ns(encoder, time_ns) / 1000;
    if (!encoder->error)
        encoder->error = memgc_trace_write(encoder->writer, event);
}

void memgc_encoder_fact(struct encoder *encoder, uint64_t time_ns, const char *key, uint64_t number,
                        const char *text)
{
    struct memgc_trace_event event = {.kind = MEMGC_TRACE_FACT, .fact = {key, number, text}};
    memgc_encoder_write(encoder, time_ns, &event);
}

void memgc_encoder_expect_paths(struct encoder *encoder, uint64_t time_ns, uint64_t below)
{
    encoder->searched_below = below;
    if (below == 0)
        word_table_clear(&encoder->searched_blocks);
    memgc_encoder_fact(encoder, time_ns, FACT_PATHS_PENDING, below, NULL);
}

void memgc_encoder_path(struct encoder *encoder, uint64_t time_ns, uint64_t token, const char *text)
{
    const struct word_entry *entry = word_table_find(&encoder->blocks, token)
                                         ?: word_table_find(&encoder->searched_blocks, token);
    if (entry)
        memgc_encoder_write(
            encoder, time_ns,
            &(struct memgc_trace_event){.kind = MEMGC_TRACE_PATH,
                                        .path = {.block = entry->value >> 1, .text = text}});
}

static void name_allocator(struct encoder *encoder, const struct sample_message *message)
{
    unsigned allocator = message->allocator < ALLOCATOR_COUNT ? message->allocator : 0;
    const struct allocator_traits *traits = allocator_traits(allocator);
    if (allocator != encoder->allocator)
        memgc_encoder_fact(encoder, message->message.time_ns, FACT_ALLOCATOR, traits->death,
                           traits->name);
    encoder->allocator = allocator;
    encoder->allocators |= 1u << allocator;
}

void memgc_encoder_notice(struct encoder *encoder, const char *text)
{
    if (encoder->show_notice)
        encoder->show_notice(text);
    memgc_encoder_write(encoder, 0,
                        &(struct memgc_trace_event){.kind = MEMGC_TRACE_NOTE, .note = text});
}

/* Each of the read_ functions fills in an event, and returns false if there is none to write. */

static bool read_stack(struct encoder *encoder, unsigned lane, const struct sample_message *message,
                       struct memgc_trace_stack *out)
{
    struct encoder_stack *stack = &encoder->stacks[lane];
    size_t depth = message->kept + message->fresh;
    size_t bytes = sizeof *message + message->fresh * sizeof(uint64_t) + message->labels_bytes;
    if (!encoder_require(encoder,
                         message->kept <= stack->depth && depth <= MESSAGE_MAX_DEPTH &&
                             bytes <= message->message.header.bytes,
                         -EBADMSG))
        return false;
    for (size_t i = message->kept; i < depth; i++) {
        stack->locations[i] =
            memgc_places_find(&encoder->places, message->places[i - message->kept]);
        if (!encoder_require(encoder, stack->locations[i], -ENOMEM))
            return false;
    }
    stack->depth = depth;
    *out = (struct memgc_trace_stack){
        .locations = stack->locations, .depth = depth, .cut = message->cut};
    return true;
}

static bool read_allocation(struct encoder *encoder, unsigned lane,
                            const struct sample_message *message,
                            struct memgc_trace_label labels[static MEMGC_TRACE_MAX_LABELS],
                            struct memgc_trace_allocation *out)
{
    const struct pool_header *header = &message->message.header;
    if (!read_stack(encoder, lane, message, &out->stack) ||
        !encoder_require(encoder, message->heap <= MEMGC_TRACE_EXTERNAL && header->ticket != 0,
                         -EBADMSG))
        return false;
    out->samples = encoder->thinner.rate > 0 ? geometric_take(&encoder->thinner, message->samples)
                                             : message->samples;
    if (out->samples == 0)
        return false;
    out->words = message->words;
    out->heap = message->heap;
    out->has_header = message->heap != MEMGC_TRACE_EXTERNAL;
    out->thread = header->thread;

    const char *text = (const char *)(message->places + message->fresh);
    const char *type = text + message->labels_bytes;
    out->type = *type ? type : NULL;
    out->labels = labels;
    for (out->label_count = 0; text < type && out->label_count < MEMGC_TRACE_MAX_LABELS;) {
        struct memgc_trace_label *label = &labels[out->label_count++];
        label->key = message_next_text(&message->message, &text);
        label->value = message_next_text(&message->message, &text);
    }
    if (header->kind == MESSAGE_MAPPING)
        return memgc_mappings_number(encoder, message->start, out);
    name_allocator(encoder, message);
    uint64_t block = block_value(encoder->next_block++, message->heap == MEMGC_TRACE_MINOR);
    return encoder_require(encoder, word_table_put(&encoder->blocks, header->ticket, block),
                           -ENOMEM);
}

static bool read_cpu_sample(struct encoder *encoder, unsigned lane,
                            const struct sample_message *message,
                            struct memgc_trace_cpu_sample *out)
{
    out->thread = message->message.header.thread;
    out->period_ns = message->cpu_ns;
    out->in_collector = message->in_collector;
    return read_stack(encoder, lane, message, &out->stack);
}

/* A token that names no live block is from before a fork or an earlier trace. */
static bool read_block_event(struct encoder *encoder, const struct text_message *message,
                             struct memgc_trace_event *out)
{
    struct word_entry *entry = word_table_find(&encoder->blocks, message->subject);
    if (!entry)
        return false;
    uint64_t block = entry->value >> 1;
    bool young = entry->value & BLOCK_IS_YOUNG;
    switch (message->message.header.kind) {
    case MESSAGE_RELEASE:
        out->block = block;
        /* If memory runs out, a snapshot only lacks the block's site. */
        if (block < encoder->searched_below)
            word_table_put(&encoder->searched_blocks, entry->key, entry->value);
        word_table_remove(&encoder->blocks, entry);
        return true;
    case MESSAGE_PROMOTION:
        out->block = block;
        entry->value = block_value(block, false);
        return young;
    default:
        out->path.block = block;
        out->path.text = message->message.header.kind == MESSAGE_PATH ? message->text : NULL;
        return true;
    }
}

static void note_packages(struct encoder *encoder, const struct module_message *message)
{
    const struct places *places = &encoder->places;
    char prefix[PATH_MAX];
    if (places->find_packages && places->find_packages(places->pid, message->path, prefix))
        memgc_encoder_fact(encoder, message->message.time_ns, FACT_PACKAGES, 0, prefix);
}

static bool read_module(struct encoder *encoder, const struct module_message *message,
                        struct memgc_trace_module *out)
{
    if (!encoder_require(encoder, message->number > 0 && message->number < PLACE_MODULES, -EBADMSG))
        return false;
    if (message->number == PLACE_UNNUMBERED) {
        memgc_encoder_notice(encoder, "the process has allocated in more than 16,382 modules, so "
                                      "frames in the later ones are bare addresses");
        return false;
    }
    bool is_new;
    const struct places_module *module =
        memgc_places_add_module(&encoder->places, message, &is_new);
    if (!encoder_require(encoder, module, -ENOMEM))
        return false;
    if (is_new && module->ordinal == 1)
        memgc_encoder_fact(encoder, message->message.time_ns, FACT_LOCATION_IDS,
                           encoder->places.resolve != NULL, NULL);
    if (is_new)
        note_packages(encoder, message);
    *out = module->named;
    return is_new;
}

static bool read_pause(struct encoder *encoder, const struct pause_message *message,
                       struct memgc_trace_pause *out)
{
    *out = (struct memgc_trace_pause){
        .kind = message->kind,
        .start_ns = since_start_ns(encoder, message->start_ns),
        .duration_ns = message->duration_ns,
        .promoted_words = message->promoted_words,
        .thread = message->message.header.thread,
        .cause = message->cause,
    };
    return encoder_require(encoder, message->kind <= MEMGC_TRACE_PAUSE_MAJOR, -EBADMSG);
}

static bool read_fact(const struct text_message *message, struct memgc_trace_fact *out)
{
    const char *cursor = message->text;
    out->key = message_next_text(&message->message, &cursor);
    out->number = message->subject;
    out->text = message_next_text(&message->message, &cursor);
    return true;
}

void memgc_encoder_store(struct encoder *encoder, struct word_table *table, uint64_t key,
                         uint64_t value)
{
    struct word_entry *entry = word_table_find(table, key);
    if (value > 0)
        encoder_require(encoder, word_table_put(table, key, value), -ENOMEM);
    else if (entry)
        word_table_remove(table, entry);
}

/* Replaces an owner's part of a sum. An owner with nothing is forgotten, as heaps come and go. */
static void replace_part(struct encoder *encoder, struct word_table *parts, uint64_t *sum,
                         uint64_t owner, uint64_t bytes)
{
    uint64_t key = ~owner; /* an owner may be NULL */
    *sum += bytes - word_table_get(parts, key);
    memgc_encoder_store(encoder, parts, key, bytes);
}

static void note_usage(struct encoder *encoder, const struct usage_message *message)
{
    replace_part(encoder, &encoder->held_by_owner, &encoder->held_bytes, message->owner,
                 message->held_bytes);
    replace_part(encoder, &encoder->free_by_owner, &encoder->free_bytes, message->owner,
                 message->free_bytes);
    memgc_encoder_fact(encoder, ((const struct message *)message)->time_ns, FACT_ASKED,
                       encoder->free_bytes, NULL);
}

static bool read_message(struct encoder *encoder, unsigned lane, const void *message,
                         struct memgc_trace_label *labels, struct memgc_trace_event *out)
{
    const struct pool_header *header = message;
    const struct text_message *text = message;
    switch (header->kind) {
    case MESSAGE_ALLOCATION:
        return read_allocation(encoder, lane, message, labels, &out->allocation);
    case MESSAGE_MAPPING:
        return read_allocation(encoder, lane, message, labels, &out->mapping);
    case MESSAGE_RANGE:
        memgc_mappings_follow(encoder, message);
        return false;
    case MESSAGE_CPU:
        return read_cpu_sample(encoder, lane, message, &out->cpu_sample);
    case MESSAGE_PATHS_BEGIN:
        encoder->snapshots_begun++;
        out->heap = text->subject;
        return true;
    case MESSAGE_PATHS_END:
        encoder->snapshots_ended++;
        out->heap = text->subject;
        return true;
    case MESSAGE_THREAD:
        out->thread = (struct memgc_trace_thread){.id = header->thread, .name = text->text};
        return true;
    case MESSAGE_NOTICE:
        memgc_encoder_notice(encoder, text->text);
        return false;
    case MESSAGE_FACT:
        return read_fact(text, &out->fact);
    case MESSAGE_MODULE:
        return read_module(encoder, message, &out->module);
    case MESSAGE_LOCATION:
        encoder_require(encoder, memgc_places_add_key(&encoder->places, message), -ENOMEM);
        return false;
    case MESSAGE_PAUSE:
        return read_pause(encoder, message, &out->pause);
    case MESSAGE_USAGE:
        note_usage(encoder, message);
        return false;
    default:
        return read_block_event(encoder, text, out);
    }
}

static const struct {
    size_t least_bytes;
    enum memgc_trace_kind event; /* where the message has one */
} kinds[MESSAGE_KINDS] = {
    [MESSAGE_ALLOCATION] = {sizeof(struct sample_message), MEMGC_TRACE_ALLOCATION},
    [MESSAGE_CPU] = {sizeof(struct sample_message), MEMGC_TRACE_CPU_SAMPLE},
    [MESSAGE_PROMOTION] = {sizeof(struct text_message), MEMGC_TRACE_PROMOTION},
    [MESSAGE_RELEASE] = {sizeof(struct text_message), MEMGC_TRACE_DEATH},
    [MESSAGE_PATH] = {sizeof(struct text_message), MEMGC_TRACE_PATH},
    [MESSAGE_UNREACHABLE] = {sizeof(struct text_message), MEMGC_TRACE_PATH},
    [MESSAGE_PATHS_BEGIN] = {sizeof(struct text_message), MEMGC_TRACE_PATHS_BEGIN},
    [MESSAGE_PATHS_END] = {sizeof(struct text_message), MEMGC_TRACE_PATHS_END},
    [MESSAGE_THREAD] = {sizeof(struct text_message), MEMGC_TRACE_THREAD},
    [MESSAGE_NOTICE] = {sizeof(struct text_message), MEMGC_TRACE_NOTE},
    [MESSAGE_FACT] = {sizeof(struct text_message), MEMGC_TRACE_FACT},
    [MESSAGE_MODULE] = {offsetof(struct module_message, path), MEMGC_TRACE_MODULE},
    [MESSAGE_LOCATION] = {.least_bytes = offsetof(struct location_message, names)},
    [MESSAGE_PAUSE] = {offsetof(struct pause_message, cause), MEMGC_TRACE_PAUSE},
    [MESSAGE_RANGE] = {.least_bytes = sizeof(struct range_message)},
    [MESSAGE_MAPPING] = {sizeof(struct sample_message), MEMGC_TRACE_MAPPING},
    [MESSAGE_USAGE] = {.least_bytes = sizeof(struct usage_message)},
};

void memgc_encoder_consume(void *context, unsigned lane, struct pool_header *header)
{
    struct encoder *encoder = context;
    bool fits = header->kind < MESSAGE_KINDS && header->bytes >= kinds[header->kind].least_bytes;
    if (encoder->error || !encoder_require(encoder, fits, -EBADMSG))
        return;
    struct memgc_trace_label labels[MEMGC_TRACE_MAX_LABELS];
    struct memgc_trace_event event;
    event.kind = kinds[header->kind].event;
    if (read_message(encoder, lane, header, labels, &event))
        memgc_encoder_write(encoder, ((struct message *)header)->time_ns, &event);
}

void memgc_encoder_thin(struct encoder *encoder, double share)
{
    double before = encoder->thinner.rate > 0 ? encoder->thinner.rate : 1;
    geometric_start(&encoder->thinner, before * share, geometric_seed());
}

struct renumbering {
    encoder_renumberer *renumber;
    const void *context;
};

static bool renumber_entry(struct word_entry *entry, void *context)
{
    const struct renumbering *renumbering = context;
    uint64_t number = entry->value >> 1;
    bool kept = renumbering->renumber(renumbering->context, &number);
    entry->value = block_value(number, entry->value & BLOCK_IS_YOUNG);
    return kept;
}

void memgc_encoder_renumber(struct encoder *encoder, uint64_t count, encoder_renumberer *renumber,
                            const void *context)
{
    struct renumbering renumbering = {renumber, context};
    word_table_filter(&encoder->blocks, renumber_entry, &renumbering);
    word_table_filter(&encoder->searched_blocks, renumber_entry, &renumbering);
    word_table_trim(&encoder->blocks);
    encoder->next_block = count;
    encoder->allocator = UINT_MAX; /* the copy may have ended with another */
}

void memgc_encoder_clear(struct encoder *encoder)
{
    word_table_clear(&encoder->blocks);
    word_table_clear(&encoder->searched_blocks);
    word_table_clear(&encoder->held_by_owner);
    word_table_clear(&encoder->free_by_owner);
    memgc_mappings_clear(&encoder->mappings);
    memgc_places_clear(&encoder->places);
}
