#include "trace/extra.h"

#include <stdlib.h>

static const char malformed[] = "an extra record is malformed";

void memgc_extra_reader_free(struct extra_reader *extra)
{
    for (size_t i = 0; i < TEXT_SLOTS; i++)
        free(extra->texts[i].bytes);
    memgc_stack_decoder_free(&extra->cpu_stacks);
    memgc_stack_decoder_free(&extra->mapping_stacks);
}

static void look_ahead(struct extra_reader *extra)
{
    if (cursor_left(&extra->in) == 0) {
        extra->events_until = NO_MORE_RECORDS;
        return;
    }
    uint64_t head = get_leb128(&extra->in);
    extra->events_until = head >> FORM_BITS;
    extra->next_form = head & ((1 << FORM_BITS) - 1);
}

/* Undoes the writer's byte stuffing. Returns the end of the batch, or NULL. */
static uint8_t *unstuff(uint8_t *out, const char *name)
{
    for (size_t left = strlen(name); left > 0;) {
        size_t step = (uint8_t)*name;
        if (step > left)
            return NULL;
        out = mempcpy(out, name + 1, step - 1);
        name += step;
        left -= step;
        if (left > 0 && step < UINT8_MAX)
            *out++ = 0;
    }
    return out;
}

fault memgc_extra_get_carrier(struct extra_reader *extra, struct recent_names *names,
                              struct word_table *strings, struct cursor *in, uint64_t packet_us)
{
    const char *file;
    fault problem = memgc_location_decode_open(names, strings, in, &file);
    if (problem)
        return problem;
    const char *name = get_string(in);
    /* A later release may bring carriers of another version. */
    const uint8_t *end = unstuff(extra->batch, strcmp(file, CARRIER_FILE) == 0 ? name : "");
    if (!end)
        return malformed;
    extra->in = (struct cursor){.at = extra->batch, .end = end};
    extra->record_us = packet_us;
    look_ahead(extra);
    return NULL;
}

/* A slot that is out of range, or empty, sets the cursor's `overrun`. */
static unsigned get_slot(const struct extra_reader *extra, struct cursor *in)
{
    uint64_t slot = get_leb128(in);
    if (slot == 0 || (slot < TEXT_SLOTS && extra->texts[slot].bytes))
        return (unsigned)slot;
    cursor_overrun(in);
    return 0;
}

static const char *get_text_or(const struct extra_reader *extra, struct cursor *in,
                               const char *none)
{
    unsigned slot = get_slot(extra, in);
    return slot ? extra->texts[slot].bytes : none;
}

static fault define_text(struct extra_reader *extra, struct cursor *in)
{
    uint64_t slot = get_leb128(in);
    if (slot == 0 || slot >= TEXT_SLOTS)
        return malformed;
    size_t length = cursor_left(in);
    char *bytes = malloc(length + 1);
    if (!bytes)
        return memgc_fault_no_memory;
    memcpy(bytes, in->at, length);
    bytes[length] = '\0';
    free(extra->texts[slot].bytes);
    extra->texts[slot] = (struct text){bytes, length};
    return NULL;
}

static fault get_address(struct extra_reader *extra, struct word_table *strings, struct cursor *in)
{
    extra->module.path = owned_table_text(strings, get_text_or(extra, in, ""));
    extra->module.build_id = owned_table_text(strings, get_text_or(extra, in, ""));
    extra->offset = get_leb128(in);
    return extra->module.path && extra->module.build_id ? NULL : memgc_fault_no_memory;
}

static fault get_pause(const struct extra_reader *extra, struct cursor *in,
                       struct memgc_trace_pause *pause)
{
    uint64_t kind = get_leb128(in);
    if (kind > MEMGC_TRACE_PAUSE_MAJOR)
        return malformed;
    pause->kind = (enum memgc_trace_pause_kind)kind;
    pause->duration_ns = get_leb128(in);
    pause->start_ns = add_difference(1000 * extra->record_us, get_leb128(in)) - pause->duration_ns;
    pause->promoted_words = get_leb128(in);
    pause->thread = add_difference(extra->predictions.thread, get_leb128(in));
    pause->cause = get_text_or(extra, in, "");
    return NULL;
}

static fault get_cpu_sample(struct extra_reader *extra, const struct word_table *locations,
                            struct cursor *in, struct memgc_trace_cpu_sample *sample)
{
    sample->thread = add_difference(extra->predictions.thread, get_leb128(in));
    sample->period_ns = get_leb128(in);
    uint64_t flags = get_leb128(in);
    sample->in_collector = flags & FLAG_IN_COLLECTOR;
    sample->stack.cut = flags & FLAG_CUT;
    uint64_t common_prefix = get_leb128(in);
    uint64_t code_count = get_leb128(in);
    return memgc_stack_decode(&extra->cpu_stacks, locations, in, common_prefix, code_count,
                              &sample->stack);
}

static fault get_labels(struct extra_reader *extra, const struct text *text, size_t *count)
{
    const uint8_t *bytes = (const uint8_t *)text->bytes;
    struct cursor in = {.at = bytes, .end = bytes + text->length};
    for (; cursor_left(&in) > 0 && *count < MEMGC_TRACE_MAX_LABELS; ++*count) {
        extra->labels[*count].key = get_string(&in);
        extra->labels[*count].value = get_string(&in);
    }
    return in.overrun ? malformed : NULL;
}

static fault get_mapping(struct extra_reader *extra, const struct word_table *locations,
                         struct cursor *in, struct memgc_trace_allocation *mapping)
{
    *mapping =
        (struct memgc_trace_allocation){.heap = MEMGC_TRACE_EXTERNAL, .labels = extra->labels};
    mapping->block = get_leb128(in);
    mapping->words = get_leb128(in);
    mapping->samples = get_leb128(in);
    mapping->thread = add_difference(extra->predictions.thread, get_leb128(in));
    mapping->type = get_text_or(extra, in, NULL);
    unsigned labels = get_slot(extra, in);
    mapping->stack.cut = get_leb128(in) & FLAG_CUT;
    uint64_t common_prefix = get_leb128(in);
    uint64_t code_count = get_leb128(in);
    if ((mapping->words | mapping->samples) >= NUMBER_LIMIT ||
        (labels && get_labels(extra, &extra->texts[labels], &mapping->label_count)))
        return malformed;
    return memgc_stack_decode(&extra->mapping_stacks, locations, in, common_prefix, code_count,
                              &mapping->stack);
}

static void get_mapping_change(struct cursor *in, struct memgc_trace_mapping_change *change)
{
    change->mapping = get_leb128(in);
    change->bytes = get_leb128(in);
    change->resident_bytes = get_leb128(in);
}

static void get_usage(struct cursor *in, struct memgc_trace_usage *usage)
{
    usage->anonymous_bytes = get_leb128(in);
    usage->file_bytes = get_leb128(in);
    usage->shared_bytes = get_leb128(in);
    usage->own_bytes = get_leb128(in);
    usage->held_bytes = get_leb128(in);
    usage->free_bytes = get_leb128(in);
}

static void get_tally(const struct extra_reader *extra, struct cursor *in,
                      struct memgc_trace_tally *tally)
{
    uint64_t kind = get_leb128(in);
    tally->kind = (enum memgc_trace_tally_kind)(kind < INT32_MAX ? kind : INT32_MAX);
    tally->name = get_text_or(extra, in, "");
    tally->remark = get_text_or(extra, in, "");
    tally->bytes = get_leb128(in);
    tally->blocks = get_leb128(in);
    tally->structures = get_leb128(in);
    tally->parent = get_leb128(in);
    tally->untyped_bytes = get_leb128(in);
    uint64_t flags = get_leb128(in);
    tally->is_guess = flags & TALLY_IS_GUESS;
    tally->is_shared = flags & TALLY_IS_SHARED;
}

/* Bytes past the known fields are left for later releases. */
static fault get_event(struct extra_reader *extra, const struct word_table *locations,
                       enum record_type type, struct cursor *in, struct memgc_trace_event *event)
{
    switch (type) {
    case RECORD_PAUSE:
        event->kind = MEMGC_TRACE_PAUSE;
        return get_pause(extra, in, &event->pause);
    case RECORD_THREAD:
        event->kind = MEMGC_TRACE_THREAD;
        event->thread.id = get_leb128(in);
        event->thread.name = get_string(in);
        return NULL;
    case RECORD_CPU_SAMPLE:
        event->kind = MEMGC_TRACE_CPU_SAMPLE;
        return get_cpu_sample(extra, locations, in, &event->cpu_sample);
    case RECORD_MODULE:
        event->kind = MEMGC_TRACE_MODULE;
        event->module.path = get_string(in);
        event->module.build_id = get_string(in);
        return NULL;
    case RECORD_USAGE:
        event->kind = MEMGC_TRACE_USAGE;
        get_usage(in, &event->usage);
        return NULL;
    case RECORD_DROPS:
        event->kind = MEMGC_TRACE_DROPS;
        event->drops.samples = get_leb128(in);
        event->drops.cpu_samples = get_leb128(in);
        event->drops.other_events = get_leb128(in);
        return NULL;
    case RECORD_NOTE:
        event->kind = MEMGC_TRACE_NOTE;
        event->note = get_string(in);
        return NULL;
    case RECORD_PATHS_BEGIN:
    case RECORD_PATHS_END:
        event->kind = type == RECORD_PATHS_END ? MEMGC_TRACE_PATHS_END : MEMGC_TRACE_PATHS_BEGIN;
        event->heap = get_leb128(in);
        return NULL;
    case RECORD_PATH:
        event->kind = MEMGC_TRACE_PATH;
        event->path.block = get_leb128(in);
        event->path.text = get_text_or(extra, in, NULL);
        return NULL;
    case RECORD_FACT:
        event->kind = MEMGC_TRACE_FACT;
        event->fact.key = get_text_or(extra, in, "");
        event->fact.number = get_leb128(in);
        event->fact.text = get_text_or(extra, in, "");
        return NULL;
    case RECORD_MAPPING:
        event->kind = MEMGC_TRACE_MAPPING;
        return get_mapping(extra, locations, in, &event->mapping);
    case RECORD_MAPPING_CHANGE:
        event->kind = MEMGC_TRACE_MAPPING_CHANGE;
        get_mapping_change(in, &event->mapping_change);
        return NULL;
    case RECORD_TALLY:
        event->kind = MEMGC_TRACE_TALLY;
        get_tally(extra, in, &event->tally);
        return NULL;
    default:
        event->kind = type == RECORD_WINDOW ? MEMGC_TRACE_WINDOW : MEMGC_TRACE_END;
        return NULL;
    }
}

static fault get_long(struct extra_reader *extra, const struct extra_tables *tables,
                      struct memgc_trace_event *event, bool *is_event)
{
    uint64_t type = get_leb128(&extra->in);
    extra->record_us += get_leb128(&extra->in);
    uint64_t length = get_leb128(&extra->in);
    if (length > cursor_left(&extra->in))
        return malformed;
    struct cursor body = {.at = extra->in.at, .end = extra->in.at + length};
    extra->in.at = body.end;

    fault problem = NULL;
    if (type == RECORD_TEXT) {
        problem = define_text(extra, &body);
    } else if (type == RECORD_ADDRESS) {
        problem = get_address(extra, tables->strings, &body);
    } else if (type <= RECORD_TALLY) {
        problem = get_event(extra, tables->locations, (enum record_type)type, &body, event);
        event->time_us = extra->record_us;
        *is_event = true;
    }
    return body.overrun ? malformed : problem;
}

fault memgc_extra_get_record(struct extra_reader *extra, const struct extra_tables *tables,
                             struct memgc_trace_event *event, bool *is_event)
{
    struct predictions *predictions = &extra->predictions;
    fault problem = NULL;
    switch (extra->next_form) {
    case FORM_THREAD:
        predictions->thread = add_difference(predictions->thread, get_leb128(&extra->in));
        break;
    case FORM_TYPE: /* which prediction it corrects is not known until the stack is */
        extra->type = get_slot(extra, &extra->in);
        extra->type_corrected = extra->has_types = true;
        break;
    case FORM_LABELS:
        *predicted_labels(predictions) = get_slot(extra, &extra->in);
        break;
    case FORM_FLAGS:
        predictions->flags = get_leb128(&extra->in);
        break;
    case FORM_LONG:
        problem = get_long(extra, tables, event, is_event);
        break;
    default:
        get_leb128(&extra->in);
    }
    look_ahead(extra);
    return extra->in.overrun ? malformed : problem;
}

fault memgc_extra_get_allocation(struct extra_reader *extra,
                                 struct memgc_trace_allocation *allocation)
{
    struct predictions *predictions = &extra->predictions;
    allocation->thread = predictions->thread;
    allocation->stack.cut = predictions->flags & FLAG_CUT;
    if (predictions->flags & FLAG_ODD_HEADER)
        allocation->has_header = allocation->heap == MEMGC_TRACE_EXTERNAL;

    if (extra->has_types) {
        uint16_t *type = predicted_type(predictions, &allocation->stack);
        if (extra->type_corrected)
            *type = extra->type;
        extra->type_corrected = false;
        allocation->type = extra->texts[*type].bytes;
    }

    unsigned labels = *predicted_labels(predictions);
    allocation->labels = extra->labels;
    return labels ? get_labels(extra, &extra->texts[labels], &allocation->label_count) : NULL;
}
