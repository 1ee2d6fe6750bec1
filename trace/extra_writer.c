#include "base/hash.h"
#include "trace/extra.h"

#include <sys/param.h>

/* A text is first tried among so many entries, which keeps a short trace's texts on one page. */
enum { FIRST_TEXT_ENTRIES = 128 };

uint8_t *memgc_extra_open_carrier(struct extra_writer *extra, struct recent_names *names,
                                  uint8_t *out, uint64_t packet_number)
{
    extra->bytes = 0;
    extra->events_since = 0;
    extra->record_us = extra->now_us;
    return memgc_location_encode_open(names, out, CARRIER_FIRST_ID + packet_number, CARRIER_FILE);
}

/* A name cannot hold a NUL, so the batch goes through consistent overhead byte stuffing: each run
 * of other bytes follows its length plus one, and ends in an unwritten NUL unless that is 255. */
uint8_t *memgc_extra_close_carrier(const struct extra_writer *extra, uint8_t *out)
{
    for (size_t i = 0; i <= extra->bytes;) {
        size_t most = MIN(extra->bytes - i, UINT8_MAX - 1);
        size_t run = strnlen((const char *)extra->batch + i, most);
        out = mempcpy(put_fixed(out, run + 1, 1), extra->batch + i, run);
        i += run + (run < UINT8_MAX - 1);
    }
    return put_fixed(out, 0, 1);
}

static uint8_t *begin_record(struct extra_writer *extra, enum record_form form)
{
    uint8_t *out = put_leb128(extra->batch + extra->bytes, extra->events_since << FORM_BITS | form);
    extra->events_since = 0;
    return out;
}

static void end_record(struct extra_writer *extra, const uint8_t *end)
{
    extra->bytes = (size_t)(end - extra->batch);
}

static void put_short(struct extra_writer *extra, enum record_form form, uint64_t number)
{
    end_record(extra, put_leb128(begin_record(extra, form), number));
}

/* Adds a long record whose body has been built in `extra->body`, up to `end`. */
static void put_long(struct extra_writer *extra, enum record_type type, const uint8_t *end)
{
    size_t length = (size_t)(end - extra->body);
    uint8_t *out = put_leb128(begin_record(extra, FORM_LONG), type);
    out = put_leb128(out, extra->now_us - extra->record_us);
    end_record(extra, mempcpy(put_leb128(out, length), extra->body, length));
    extra->record_us = extra->now_us;
}

/* Starts over if an event's two texts might not fit. Doing it between them would lose the first. */
static void make_room_for_texts(struct extra_writer *extra)
{
    if (extra->slots_used + 2 >= TEXT_SLOTS) {
        memset(extra->texts, 0, sizeof extra->texts);
        extra->slots_used = 0;
    }
}

/* Defines the text first if it is new, which overwrites `extra->body`. */
static unsigned slot_of_bytes(struct extra_writer *extra, const void *bytes, size_t length)
{
    const size_t entries = sizeof extra->texts / sizeof extra->texts[0];
    uint64_t hash = hash_bytes(bytes, length);
    size_t i = hash % FIRST_TEXT_ENTRIES;
    for (uint64_t next = hash; extra->texts[i].hash && extra->texts[i].hash != hash; next++)
        i = next % entries;
    if (!extra->texts[i].hash) {
        extra->texts[i].hash = hash;
        extra->texts[i].slot = ++extra->slots_used;
        uint8_t *out = put_leb128(extra->body, extra->slots_used);
        put_long(extra, RECORD_TEXT, mempcpy(out, bytes, length));
    }
    return extra->texts[i].slot;
}

static unsigned slot_of_text(struct extra_writer *extra, const char *text)
{
    return text ? slot_of_bytes(extra, text, clipped_length(text, MEMGC_TRACE_MAX_TEXT)) : 0;
}

/* A set of labels is one text: keys and values in turn, each with its NUL. */
static unsigned slot_of_labels(struct extra_writer *extra,
                               const struct memgc_trace_allocation *allocation)
{
    if (allocation->label_count == 0)
        return 0;
    /* Built well clear of the record that may have to copy it. */
    uint8_t *text = extra->body + sizeof extra->body / 2;
    const uint8_t *last = text + MEMGC_TRACE_MAX_TEXT - 1;
    uint8_t *out = text;
    for (size_t i = 0; i < MIN(allocation->label_count, MEMGC_TRACE_MAX_LABELS) && out < last;
         i++) {
        out = put_string(out, allocation->labels[i].key, (size_t)(last - 1 - out));
        out = put_string(out, allocation->labels[i].value, (size_t)(last - out));
    }
    return slot_of_bytes(extra, text, (size_t)(out - text));
}

static void correct_slot(struct extra_writer *extra, enum record_form form, uint16_t *predicted,
                         unsigned slot)
{
    if (*predicted != slot)
        put_short(extra, form, slot);
    *predicted = slot;
}

void memgc_extra_put_allocation(struct extra_writer *extra,
                                const struct memgc_trace_allocation *allocation, bool cut)
{
    struct predictions *predictions = &extra->predictions;
    if (allocation->thread != predictions->thread) {
        uint8_t *out = begin_record(extra, FORM_THREAD);
        end_record(extra, put_difference(out, allocation->thread, predictions->thread));
        predictions->thread = allocation->thread;
    }

    bool odd_header = allocation->has_header == (allocation->heap == MEMGC_TRACE_EXTERNAL);
    uint64_t flags = (cut ? FLAG_CUT : 0) | (odd_header ? FLAG_ODD_HEADER : 0);
    if (flags != predictions->flags)
        put_short(extra, FORM_FLAGS, flags);
    predictions->flags = flags;

    make_room_for_texts(extra);
    correct_slot(extra, FORM_TYPE, predicted_type(predictions, &allocation->stack),
                 slot_of_text(extra, allocation->type));
    correct_slot(extra, FORM_LABELS, predicted_labels(predictions),
                 slot_of_labels(extra, allocation));
}

void memgc_extra_put_address(struct extra_writer *extra,
                             const struct memgc_trace_location *location)
{
    make_room_for_texts(extra);
    unsigned path = slot_of_text(extra, location->module->path);
    unsigned build_id = slot_of_text(extra, location->module->build_id);
    uint8_t *out = put_leb128(put_leb128(extra->body, path), build_id);
    put_long(extra, RECORD_ADDRESS, put_leb128(out, location->offset));
}

static void put_pause(struct extra_writer *extra, const struct memgc_trace_pause *pause)
{
    unsigned cause = slot_of_text(extra, pause->cause);
    uint8_t *out = put_leb128(extra->body, pause->kind);
    out = put_leb128(out, pause->duration_ns);
    /* A pause is reported as it ends, so this difference is small. */
    out = put_difference(out, pause->start_ns + pause->duration_ns, 1000 * extra->now_us);
    out = put_leb128(out, pause->promoted_words);
    out = put_difference(out, pause->thread, extra->predictions.thread);
    put_long(extra, RECORD_PAUSE, put_leb128(out, cause));
}

static uint8_t *put_stack(uint8_t *out, const struct encoded_stack *stack)
{
    out = put_leb128(put_leb128(out, stack->common_prefix), stack->code_count);
    return mempcpy(out, stack->codes, stack->bytes);
}

static void put_cpu_sample(struct extra_writer *extra, const struct memgc_trace_cpu_sample *sample,
                           const struct encoded_stack *stack)
{
    unsigned flags = (stack->cut ? FLAG_CUT : 0) | (sample->in_collector ? FLAG_IN_COLLECTOR : 0);
    uint8_t *out = put_difference(extra->body, sample->thread, extra->predictions.thread);
    out = put_leb128(put_leb128(out, sample->period_ns), flags);
    put_long(extra, RECORD_CPU_SAMPLE, put_stack(out, stack));
}

static void put_mapping(struct extra_writer *extra, const struct memgc_trace_allocation *mapping,
                        const struct encoded_stack *stack)
{
    unsigned type = slot_of_text(extra, mapping->type);
    unsigned labels = slot_of_labels(extra, mapping);
    uint8_t *out = put_leb128(put_leb128(extra->body, mapping->block), mapping->words);
    out = put_leb128(out, mapping->samples);
    out = put_difference(out, mapping->thread, extra->predictions.thread);
    out = put_leb128(put_leb128(put_leb128(out, type), labels), stack->cut ? FLAG_CUT : 0);
    put_long(extra, RECORD_MAPPING, put_stack(out, stack));
}

static void put_mapping_change(struct extra_writer *extra,
                               const struct memgc_trace_mapping_change *change)
{
    uint8_t *out = put_leb128(put_leb128(extra->body, change->mapping), change->bytes);
    put_long(extra, RECORD_MAPPING_CHANGE, put_leb128(out, change->resident_bytes));
}

static void put_usage(struct extra_writer *extra, const struct memgc_trace_usage *usage)
{
    uint8_t *out = put_leb128(extra->body, usage->anonymous_bytes);
    out = put_leb128(put_leb128(out, usage->file_bytes), usage->shared_bytes);
    out = put_leb128(put_leb128(out, usage->own_bytes), usage->held_bytes);
    put_long(extra, RECORD_USAGE, put_leb128(out, usage->free_bytes));
}

static void put_path(struct extra_writer *extra, const struct memgc_trace_path *path)
{
    unsigned text = slot_of_text(extra, path->text);
    put_long(extra, RECORD_PATH, put_leb128(put_leb128(extra->body, path->block), text));
}

static void put_fact(struct extra_writer *extra, const struct memgc_trace_fact *fact)
{
    unsigned key = slot_of_text(extra, fact->key);
    unsigned text = slot_of_text(extra, fact->text);
    uint8_t *out = put_leb128(put_leb128(extra->body, key), fact->number);
    put_long(extra, RECORD_FACT, put_leb128(out, text));
}

static void put_tally(struct extra_writer *extra, const struct memgc_trace_tally *tally)
{
    unsigned name = slot_of_text(extra, tally->name);
    unsigned remark = slot_of_text(extra, tally->remark);
    unsigned flags =
        (tally->is_guess ? TALLY_IS_GUESS : 0) | (tally->is_shared ? TALLY_IS_SHARED : 0);
    uint8_t *out = put_leb128(put_leb128(put_leb128(extra->body, tally->kind), name), remark);
    out = put_leb128(put_leb128(put_leb128(out, tally->bytes), tally->blocks), tally->structures);
    out = put_leb128(put_leb128(out, tally->parent), tally->untyped_bytes);
    put_long(extra, RECORD_TALLY, put_leb128(out, flags));
}

void memgc_extra_put_event(struct extra_writer *extra, const struct memgc_trace_event *event,
                           const struct encoded_stack *stack)
{
    uint8_t *out = extra->body;
    make_room_for_texts(extra);
    switch (event->kind) {
    case MEMGC_TRACE_PAUSE:
        put_pause(extra, &event->pause);
        break;
    case MEMGC_TRACE_THREAD:
        out = put_leb128(out, event->thread.id);
        put_long(extra, RECORD_THREAD, put_string(out, event->thread.name, MEMGC_TRACE_MAX_TEXT));
        break;
    case MEMGC_TRACE_CPU_SAMPLE:
        put_cpu_sample(extra, &event->cpu_sample, stack);
        break;
    case MEMGC_TRACE_MODULE:
        out = put_string(out, event->module.path, MEMGC_TRACE_MAX_TEXT);
        out = put_string(out, event->module.build_id, MEMGC_TRACE_MAX_TEXT);
        put_long(extra, RECORD_MODULE, out);
        break;
    case MEMGC_TRACE_USAGE:
        put_usage(extra, &event->usage);
        break;
    case MEMGC_TRACE_DROPS:
        out = put_leb128(put_leb128(out, event->drops.samples), event->drops.cpu_samples);
        put_long(extra, RECORD_DROPS, put_leb128(out, event->drops.other_events));
        break;
    case MEMGC_TRACE_NOTE:
        put_long(extra, RECORD_NOTE, put_string(out, event->note, MEMGC_TRACE_MAX_TEXT));
        break;
    case MEMGC_TRACE_PATHS_BEGIN:
        put_long(extra, RECORD_PATHS_BEGIN, put_leb128(out, event->heap));
        break;
    case MEMGC_TRACE_PATH:
        put_path(extra, &event->path);
        break;
    case MEMGC_TRACE_PATHS_END:
        put_long(extra, RECORD_PATHS_END, put_leb128(out, event->heap));
        break;
    case MEMGC_TRACE_WINDOW:
        put_long(extra, RECORD_WINDOW, out);
        break;
    case MEMGC_TRACE_END:
        put_long(extra, RECORD_END, out);
        break;
    case MEMGC_TRACE_FACT:
        put_fact(extra, &event->fact);
        break;
    case MEMGC_TRACE_MAPPING:
        put_mapping(extra, &event->mapping, stack);
        break;
    case MEMGC_TRACE_MAPPING_CHANGE:
        put_mapping_change(extra, &event->mapping_change);
        break;
    case MEMGC_TRACE_TALLY:
        put_tally(extra, &event->tally);
        break;
    default: /* memtrace's own kinds never come here */
        break;
    }
}
