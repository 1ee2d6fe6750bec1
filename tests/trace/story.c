#include "tests/trace/story.h"

#include "tests/support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 600, MAX_FRAMES = 3, NAME_BYTES = 48, NAMES = 2 * MEMGC_TRACE_MAX_LABELS + 1 };

/* Check's own assertions each write to a pipe even when they pass, which is too slow here. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

struct place {
    struct memgc_trace_location location;
    struct memgc_trace_frame frames[MAX_FRAMES];
    struct memgc_trace_module module;
    char names[2 * MAX_FRAMES][NAME_BYTES];
};

struct story {
    uint64_t random;
    size_t told;
    size_t length;
    size_t variety;
    uint64_t blocks;
    struct place *places;
    const struct memgc_trace_location *stack[MAX_DEPTH];
    size_t depth;
    struct memgc_trace_label labels[MEMGC_TRACE_MAX_LABELS];
    char names[NAMES][NAME_BYTES];
    struct memgc_trace_event event;
};

static uint64_t below(struct story *story, uint64_t bound)
{
    return test_random(&story->random, bound);
}

/* Every length of number is as likely as every other, up to 62 bits. */
static uint64_t any_number(struct story *story)
{
    return below(story, UINT64_C(1) << below(story, 63));
}

static const char *any_name(struct story *story, char *name, size_t variety)
{
    static const char *const stems[] = {"", "plain", "é→×", "\xff\x01", "<memgc:1>"};
    uint64_t number = below(story, variety);
    snprintf(name, NAME_BYTES, "%s%.0d", stems[number % 5], (int)(number / 5));
    return name;
}

static void make_place(struct story *story, struct place *place, uint64_t id)
{
    place->location = (struct memgc_trace_location){
        .id = id, .frames = place->frames, .frame_count = below(story, MAX_FRAMES + 1)};
    for (size_t i = 0; i < MAX_FRAMES; i++) {
        struct memgc_trace_frame *frame = &place->frames[i];
        frame->function = any_name(story, place->names[2 * i], 50);
        frame->file = any_name(story, place->names[2 * i + 1], 40);
        frame->line = below(story, 1 << 20);
        frame->first_column = below(story, 1 << 8);
        frame->last_column = below(story, 1 << 10);
    }
    if (place->location.frame_count > 0 && below(story, 4) == 0) {
        place->module = (struct memgc_trace_module){place->names[0], place->names[1]};
        place->location.module = &place->module;
        place->location.offset = any_number(story);
    }
}

struct story *story_create(uint64_t seed, size_t length, size_t variety)
{
    struct story *story = calloc(1, sizeof *story);
    *story = (struct story){.random = seed, .length = length, .variety = variety};
    story->places = calloc(variety, sizeof *story->places);
    for (size_t i = 0; i < variety; i++)
        make_place(story, &story->places[i], (any_number(story) >> 22 << 20) + i + 1);
    return story;
}

void story_destroy(struct story *story)
{
    free(story->places);
    free(story);
}

/* Returns some way, and then calls some way, now and then with long recursion. */
static struct memgc_trace_stack any_stack(struct story *story)
{
    story->depth = below(story, story->depth + 1);
    bool recursing = below(story, 50) == 0;
    size_t calls = below(story, recursing ? MAX_DEPTH : 12);
    for (size_t i = 0; i < calls && story->depth < MAX_DEPTH; i++, story->depth++)
        story->stack[story->depth] = recursing && i >= 2
                                         ? story->stack[story->depth - 2]
                                         : &story->places[below(story, story->variety)].location;
    return (struct memgc_trace_stack){story->stack, story->depth, .cut = below(story, 9) == 0};
}

static void make_allocation(struct story *story, struct memgc_trace_allocation *allocation)
{
    bool small = below(story, 2);
    allocation->block = story->blocks++;
    allocation->words = small ? below(story, 18) : any_number(story);
    allocation->samples = small ? 1 : any_number(story);
    allocation->heap = (enum memgc_trace_heap)below(story, 3);
    allocation->has_header = below(story, 2);
    allocation->stack = any_stack(story);
    allocation->thread = below(story, 8) ? 4000 + below(story, 3) : below(story, UINT64_MAX);
    allocation->type = below(story, 4) ? any_name(story, story->names[0], story->variety) : NULL;
    allocation->labels = story->labels;
    allocation->label_count = below(story, below(story, 20) ? 2 : MEMGC_TRACE_MAX_LABELS + 1);
    for (size_t i = 0; i < allocation->label_count; i++) {
        story->labels[i].key = any_name(story, story->names[2 * i + 1], 3);
        story->labels[i].value = any_name(story, story->names[2 * i + 2], story->variety);
    }
}

static void make_mapping(struct story *story, struct memgc_trace_allocation *mapping,
                         uint64_t number)
{
    uint64_t blocks = story->blocks;
    make_allocation(story, mapping);
    story->blocks = blocks;
    mapping->block = number;
    mapping->heap = MEMGC_TRACE_EXTERNAL;
    mapping->has_header = false;
}

static void make_extra(struct story *story, struct memgc_trace_event *event)
{
    const char *text = any_name(story, story->names[0], story->variety);
    uint64_t n[6];
    for (size_t i = 0; i < 6; i++)
        n[i] = any_number(story) * (1 + below(story, 4));

    if (event->kind == MEMGC_TRACE_PAUSE)
        event->pause = (struct memgc_trace_pause){
            (enum memgc_trace_pause_kind)below(story, 3), n[0], n[1], n[2], n[3], text};
    else if (event->kind == MEMGC_TRACE_THREAD)
        event->thread = (struct memgc_trace_thread){n[0], text};
    else if (event->kind == MEMGC_TRACE_CPU_SAMPLE)
        event->cpu_sample = (struct memgc_trace_cpu_sample){any_stack(story), n[0], n[1], n[2] % 2};
    else if (event->kind == MEMGC_TRACE_MODULE)
        event->module = (struct memgc_trace_module){text, "0123abcd"};
    else if (event->kind == MEMGC_TRACE_USAGE)
        event->usage = (struct memgc_trace_usage){n[0], n[1], n[2], n[3], n[4], n[5]};
    else if (event->kind == MEMGC_TRACE_DROPS)
        event->drops = (struct memgc_trace_drops){n[0], n[1], n[2]};
    else if (event->kind == MEMGC_TRACE_NOTE)
        event->note = text;
    else if (event->kind == MEMGC_TRACE_PATH)
        event->path = (struct memgc_trace_path){n[0], n[1] % 2 ? text : NULL};
    else if (event->kind == MEMGC_TRACE_FACT)
        event->fact = (struct memgc_trace_fact){any_name(story, story->names[1], 9), n[0], text};
    else if (event->kind == MEMGC_TRACE_MAPPING)
        make_mapping(story, &event->mapping, n[0]);
    else if (event->kind == MEMGC_TRACE_MAPPING_CHANGE)
        event->mapping_change = (struct memgc_trace_mapping_change){n[0], n[1], n[2]};
    else if (event->kind == MEMGC_TRACE_TALLY)
        event->tally = (struct memgc_trace_tally){below(story, 20),
                                                  text,
                                                  any_name(story, story->names[1], 9),
                                                  n[0],
                                                  n[1],
                                                  n[2],
                                                  n[3],
                                                  n[4],
                                                  n[5] & 1,
                                                  n[5] & 2};
    else
        event->heap = n[0];
}

const struct memgc_trace_event *story_next(struct story *story)
{
    if (story->told == story->length)
        return NULL;
    struct memgc_trace_event *event = &story->event;
    /* Now and then there is a gap that an event's 25 bits of time cannot span. */
    uint64_t time_us = event->time_us + below(story, below(story, 200) ? 50 : 1 << 26);
    *event = (struct memgc_trace_event){.time_us = time_us};

    if (++story->told == 1) {
        *event = (struct memgc_trace_event){.info = {.rate = 0.125,
                                                     .word_bits = 64,
                                                     .pid = 4242,
                                                     .start_us = any_number(story),
                                                     .executable = "/bin/teller",
                                                     .host = "host",
                                                     .parameters = "s=1",
                                                     .context = "a context"}};
    } else if (story->told == story->length) {
        event->kind = MEMGC_TRACE_END;
    } else if (story->blocks == 0 || below(story, 2)) {
        event->kind = MEMGC_TRACE_ALLOCATION;
        make_allocation(story, &event->allocation);
    } else if (below(story, 2)) {
        event->kind = below(story, 2) ? MEMGC_TRACE_PROMOTION : MEMGC_TRACE_DEATH;
        event->block = below(story, story->blocks);
    } else {
        event->kind = MEMGC_TRACE_PAUSE + below(story, MEMGC_TRACE_TALLY - MEMGC_TRACE_PAUSE);
        event->kind += event->kind >= MEMGC_TRACE_END;
        make_extra(story, event);
    }
    return event;
}

struct buffer story_write(uint64_t seed, size_t length, size_t variety, size_t flush_period)
{
    struct buffer buffer = {0};
    struct memgc_trace_writer *writer;
    ck_assert_int_eq(memgc_trace_writer_create(buffer_append, &buffer, &writer), 0);
    struct story *story = story_create(seed, length, variety);
    for (const struct memgc_trace_event *event; (event = story_next(story));) {
        EXPECT(memgc_trace_write(writer, event) == 0);
        if (flush_period && story->told % flush_period == 0)
            EXPECT(memgc_trace_flush(writer) == 0);
    }
    story_destroy(story);
    memgc_trace_writer_destroy(writer);
    return buffer;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void assert_same_location(const struct memgc_trace_location *a,
                                 const struct memgc_trace_location *b)
{
    EXPECT(a->id == b->id && a->frame_count == b->frame_count && a->offset == b->offset);
    EXPECT(a->module ? b->module && same_text(a->module->path, b->module->path) &&
                           same_text(a->module->build_id, b->module->build_id)
                     : !b->module);
    for (size_t i = 0; i < a->frame_count; i++) {
        const struct memgc_trace_frame *x = &a->frames[i];
        const struct memgc_trace_frame *y = &b->frames[i];
        EXPECT(same_text(x->function, y->function) && same_text(x->file, y->file));
        EXPECT(x->line == y->line && x->first_column == y->first_column &&
               x->last_column == y->last_column);
    }
}

static void assert_same_stack(const struct memgc_trace_stack *a, const struct memgc_trace_stack *b)
{
    EXPECT(a->depth == b->depth && a->cut == b->cut);
    for (size_t i = 0; i < a->depth; i++)
        assert_same_location(a->locations[i], b->locations[i]);
}

static void assert_same_allocation(const struct memgc_trace_allocation *a,
                                   const struct memgc_trace_allocation *b)
{
    EXPECT(a->block == b->block && a->words == b->words && a->samples == b->samples);
    EXPECT(a->heap == b->heap && a->has_header == b->has_header && a->thread == b->thread);
    EXPECT(same_text(a->type, b->type) && a->label_count == b->label_count);
    for (size_t i = 0; i < a->label_count; i++)
        EXPECT(same_text(a->labels[i].key, b->labels[i].key) &&
               same_text(a->labels[i].value, b->labels[i].value));
    assert_same_stack(&a->stack, &b->stack);
}

static void assert_same_info(const struct memgc_trace_info *a, const struct memgc_trace_info *b)
{
    EXPECT(a->rate == b->rate && a->word_bits == b->word_bits && a->pid == b->pid);
    EXPECT(a->start_us == b->start_us && a->version == 2 && a->extended);
    EXPECT(same_text(a->executable, b->executable) && same_text(a->host, b->host));
    EXPECT(same_text(a->parameters, b->parameters) && same_text(a->context, b->context));
}

static void assert_same_pause(const struct memgc_trace_pause *a, const struct memgc_trace_pause *b)
{
    EXPECT(a->kind == b->kind && a->start_ns == b->start_ns && a->duration_ns == b->duration_ns);
    EXPECT(a->promoted_words == b->promoted_words && a->thread == b->thread);
    EXPECT(same_text(a->cause, b->cause));
}

static void assert_same_tally(const struct memgc_trace_tally *a, const struct memgc_trace_tally *b)
{
    EXPECT(a->kind == b->kind && same_text(a->name, b->name) && same_text(a->remark, b->remark));
    EXPECT(a->bytes == b->bytes && a->blocks == b->blocks && a->structures == b->structures);
    EXPECT(a->parent == b->parent && a->untyped_bytes == b->untyped_bytes);
    EXPECT(a->is_guess == b->is_guess && a->is_shared == b->is_shared);
}

void assert_same_event(const struct memgc_trace_event *read,
                       const struct memgc_trace_event *written)
{
    const struct memgc_trace_event *a = read;
    const struct memgc_trace_event *b = written;
    EXPECT(b && a->kind == b->kind && a->time_us == b->time_us && a->domain == 0);
    switch (a->kind) {
    case MEMGC_TRACE_INFO:
        assert_same_info(&a->info, &b->info);
        break;
    case MEMGC_TRACE_ALLOCATION:
        assert_same_allocation(&a->allocation, &b->allocation);
        break;
    case MEMGC_TRACE_MAPPING:
        assert_same_allocation(&a->mapping, &b->mapping);
        break;
    case MEMGC_TRACE_MAPPING_CHANGE:
        EXPECT(memcmp(&a->mapping_change, &b->mapping_change, sizeof a->mapping_change) == 0);
        break;
    case MEMGC_TRACE_TALLY:
        assert_same_tally(&a->tally, &b->tally);
        break;
    case MEMGC_TRACE_PAUSE:
        assert_same_pause(&a->pause, &b->pause);
        break;
    case MEMGC_TRACE_THREAD:
        EXPECT(a->thread.id == b->thread.id && same_text(a->thread.name, b->thread.name));
        break;
    case MEMGC_TRACE_CPU_SAMPLE:
        EXPECT(a->cpu_sample.thread == b->cpu_sample.thread);
        EXPECT(a->cpu_sample.period_ns == b->cpu_sample.period_ns);
        EXPECT(a->cpu_sample.in_collector == b->cpu_sample.in_collector);
        assert_same_stack(&a->cpu_sample.stack, &b->cpu_sample.stack);
        break;
    case MEMGC_TRACE_MODULE:
        EXPECT(same_text(a->module.path, b->module.path));
        EXPECT(same_text(a->module.build_id, b->module.build_id));
        break;
    case MEMGC_TRACE_USAGE:
        EXPECT(memcmp(&a->usage, &b->usage, sizeof a->usage) == 0);
        break;
    case MEMGC_TRACE_DROPS:
        EXPECT(memcmp(&a->drops, &b->drops, sizeof a->drops) == 0);
        break;
    case MEMGC_TRACE_NOTE:
        EXPECT(same_text(a->note, b->note));
        break;
    case MEMGC_TRACE_PATH:
        EXPECT(a->path.block == b->path.block && same_text(a->path.text, b->path.text));
        break;
    case MEMGC_TRACE_FACT:
        EXPECT(same_text(a->fact.key, b->fact.key) && a->fact.number == b->fact.number);
        EXPECT(same_text(a->fact.text, b->fact.text));
        break;
    case MEMGC_TRACE_WINDOW:
    case MEMGC_TRACE_END:
        break;
    default: /* `heap` and `block` are one number */
        EXPECT(a->block == b->block);
    }
}
