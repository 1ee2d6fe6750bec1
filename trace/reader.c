/* Turns packets into events, and checks that they make sense together. */
#include "trace/extra.h"
#include "trace/packet_input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char memgc_fault_no_memory[] = "out of memory";

/* Block numbers are OCaml's integers, and wrap as those do. */
#define BLOCK_MASK (UINT64_MAX >> 1)

/* Each domain keeps its last stack, and a few bytes can make that very deep. */
enum { MAX_KEPT_FRAMES = 64 * MEMGC_TRACE_MAX_DEPTH };

/* Each domain of format 3 is a stream of its own. The other formats have just the one. */
struct trace_domain {
    uint64_t epoch_us; /* of its last event */
    struct recent_names names;
    struct stack_decoder stacks;
};

struct stored_location {
    struct memgc_trace_location location;
    struct memgc_trace_module module;
    struct memgc_trace_frame frames[];
};

struct memgc_trace_reader {
    struct memgc_trace_event event;
    struct memgc_trace_info info; /* `version` is 0 until it has been read */
    struct trace_domain *domain;  /* the open packet's; NULL between packets */
    uint64_t next_block;
    uint64_t foreign_packets;
    size_t owned_table_frames;
    bool ended;
    int error; /* once it is set, every call returns it */
    char problem[160];

    struct word_table domains;
    struct word_table locations;
    struct word_table strings;
    struct packet_input packets;
    struct extra_reader extra;
};

int memgc_trace_reader_create(memgc_trace_input *input, void *context,
                              struct memgc_trace_reader **out)
{
    struct memgc_trace_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return -ENOMEM;
    reader->packets.input = input;
    reader->packets.context = context;
    reader->extra.events_until = NO_MORE_RECORDS;
    *out = reader;
    return 0;
}

static void free_domain(void *domain)
{
    memgc_stack_decoder_free(&((struct trace_domain *)domain)->stacks);
    free(domain);
}

void memgc_trace_reader_destroy(struct memgc_trace_reader *reader)
{
    if (!reader)
        return;
    owned_table_free(&reader->domains, free_domain);
    owned_table_free(&reader->locations, free);
    owned_table_free(&reader->strings, free);
    memgc_extra_reader_free(&reader->extra);
    free(reader);
}

const char *memgc_trace_reader_problem(const struct memgc_trace_reader *reader)
{
    return reader->error ? reader->problem : NULL;
}

uint64_t memgc_trace_reader_foreign_packets(const struct memgc_trace_reader *reader)
{
    return reader->foreign_packets;
}

static fault get_info(struct memgc_trace_reader *reader, struct cursor *in)
{
    const struct packet_header *header = &reader->packets.header;
    struct memgc_trace_info info = {.version = header->version,
                                    .extended = reader->packets.checksummed};
    if (get_event_header(in, header, &info.start_us) != CODE_INFO)
        return "it does not describe the trace";
    uint64_t rate_bits = get_fixed(in, 8);
    memcpy(&info.rate, &rate_bits, sizeof info.rate);
    info.word_bits = get_fixed(in, 1);
    info.executable = owned_table_text(&reader->strings, get_string(in));
    info.host = owned_table_text(&reader->strings, get_string(in));
    info.parameters = owned_table_text(&reader->strings, get_string(in));
    info.pid = get_fixed(in, 8);
    info.context = owned_table_text(&reader->strings, info.version >= 2 ? get_string(in) : "");

    if (!info.executable || !info.host || !info.parameters || !info.context)
        return memgc_fault_no_memory;
    if (in->overrun || cursor_left(in) > 0 || info.start_us != header->first_us ||
        info.pid != header->pid)
        return "its description of the trace is malformed";
    if (!(info.rate >= 0 && info.rate <= 1))
        return "the sampling rate is not from 0 to 1";
    if (info.word_bits != 32 && info.word_bits != 64)
        return "words have neither 32 nor 64 bits";
    reader->info = info;
    reader->event = (struct memgc_trace_event){.kind = MEMGC_TRACE_INFO, .info = info};
    return NULL;
}

static bool has_frames(const struct memgc_trace_location *location,
                       const struct memgc_trace_frame *frames, size_t count)
{
    if (location->frame_count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct memgc_trace_frame *known = &location->frames[i];
        if (known->function != frames[i].function || known->file != frames[i].file ||
            known->line != frames[i].line)
            return false;
    }
    return true;
}

static fault store_location(struct memgc_trace_reader *reader, uint64_t id,
                            const struct memgc_trace_frame *frames, size_t count)
{
    struct stored_location *stored = malloc(sizeof *stored + count * sizeof *frames);
    if (!stored)
        return memgc_fault_no_memory;
    stored->module = reader->extra.module;
    memcpy(stored->frames, frames, count * sizeof *frames);
    stored->location = (struct memgc_trace_location){
        .id = id,
        .frames = stored->frames,
        .frame_count = count,
        .module = stored->module.path ? &stored->module : NULL,
        .offset = stored->module.path ? reader->extra.offset : 0,
        .index = reader->locations.count,
    };
    if (word_table_put(&reader->locations, id, (uintptr_t)stored))
        return NULL;
    free(stored);
    return memgc_fault_no_memory;
}

static fault get_location(struct memgc_trace_reader *reader, struct cursor *in)
{
    struct recent_names *names = &reader->domain->names;
    uint64_t id = get_fixed(in, 8);
    if (reader->info.extended && id >= CARRIER_FIRST_ID)
        return memgc_extra_get_carrier(&reader->extra, names, &reader->strings, in,
                                       reader->event.time_us);

    struct memgc_trace_frame frames[LOCATION_MAX_FRAMES];
    size_t count;
    fault problem = memgc_location_decode(names, &reader->strings, in, frames, &count);
    if (problem)
        return problem;
    const struct memgc_trace_location *known = owned_table_find(&reader->locations, id);
    if (!known)
        problem = store_location(reader, id, frames, count);
    else if (!has_frames(known, frames, count))
        problem = "a location has two meanings";
    reader->extra.module.path = NULL;
    return problem;
}

static fault get_allocation(struct memgc_trace_reader *reader, struct cursor *in, unsigned code)
{
    struct memgc_trace_allocation *allocation = &reader->event.allocation;
    bool is_short = code != CODE_ALLOCATION;
    uint64_t words = is_short ? code - CODE_SHORT : get_vint(in);
    uint64_t samples = is_short ? 1 : get_vint(in);
    uint64_t heap = is_short ? MEMGC_TRACE_MINOR : get_fixed(in, 1);
    uint64_t common_prefix = get_vint(in);
    uint64_t code_count = is_short ? get_fixed(in, 1) : get_fixed(in, 2);
    if ((words | samples | common_prefix) >= NUMBER_LIMIT || heap > MEMGC_TRACE_EXTERNAL)
        return "an allocation is malformed";
    if (reader->info.rate < LEAST_RATE)
        return "a block is sampled though the rate is zero";

    reader->event.kind = MEMGC_TRACE_ALLOCATION;
    /* Member by member: a compound literal is cleared first, which shows in a profile. */
    allocation->block = reader->next_block++ & BLOCK_MASK;
    allocation->words = words;
    allocation->samples = samples;
    allocation->heap = (enum memgc_trace_heap)heap;
    allocation->has_header = heap != MEMGC_TRACE_EXTERNAL;
    allocation->stack.cut = false;
    allocation->thread = allocation->label_count = 0;
    allocation->type = NULL;
    allocation->labels = NULL;
    struct stack_decoder *stacks = &reader->domain->stacks;
    size_t capacity = stacks->capacity;
    fault problem = memgc_stack_decode(stacks, &reader->locations, in, common_prefix, code_count,
                                       &allocation->stack);
    reader->owned_table_frames += stacks->capacity - capacity;
    if (reader->owned_table_frames > MAX_KEPT_FRAMES)
        return "the domains' stacks together pass the limit of 64 of the deepest";
    if (problem || !reader->info.extended)
        return problem;
    return memgc_extra_get_allocation(&reader->extra, allocation);
}

static fault get_block_event(struct memgc_trace_reader *reader, struct cursor *in, unsigned code)
{
    reader->event.kind = code == CODE_DEATH ? MEMGC_TRACE_DEATH : MEMGC_TRACE_PROMOTION;
    reader->event.block = (reader->next_block - 1 - get_vint(in)) & BLOCK_MASK;
    /* One domain may see the death of another's block, whose allocation is yet to be flushed. */
    if (reader->info.version < 3 && reader->event.block >= reader->next_block)
        return "an event names a block that has not been allocated";
    return NULL;
}

static fault advance_time(struct memgc_trace_reader *reader, uint64_t epoch_us)
{
    if (epoch_us < reader->domain->epoch_us || epoch_us > reader->packets.header.last_us)
        return "an event's time is out of order";
    reader->domain->epoch_us = epoch_us;
    reader->event.time_us = epoch_us - reader->info.start_us;
    return NULL;
}

static fault get_ordinary(struct memgc_trace_reader *reader, bool *is_event)
{
    struct cursor *in = &reader->packets.events;
    uint64_t epoch_us;
    unsigned code = get_event_header(in, &reader->packets.header, &epoch_us);
    fault problem = advance_time(reader, epoch_us);
    if (problem)
        return problem;

    reader->extra.events_until--;
    *is_event = code != CODE_LOCATION;
    if (code == CODE_DEATH || code == CODE_PROMOTION)
        return get_block_event(reader, in, code);
    if (code == CODE_ALLOCATION || (code > CODE_SHORT && code <= CODE_SHORT + SHORT_MAX_WORDS))
        return get_allocation(reader, in, code);
    return code == CODE_LOCATION ? get_location(reader, in) : "an event has an unknown code";
}

static fault get_extra(struct memgc_trace_reader *reader, bool *is_event)
{
    const struct extra_tables tables = {&reader->strings, &reader->locations};
    fault problem = memgc_extra_get_record(&reader->extra, &tables, &reader->event, is_event);
    if (problem || !*is_event)
        return problem;
    reader->ended |= reader->event.kind == MEMGC_TRACE_END;
    return advance_time(reader, reader->info.start_us + reader->event.time_us);
}

static struct trace_domain *find_domain(struct memgc_trace_reader *reader, unsigned number)
{
    struct trace_domain *domain = owned_table_find(&reader->domains, number);
    if (domain)
        return domain;
    domain = calloc(1, sizeof *domain);
    if (!domain || !word_table_put(&reader->domains, number, (uintptr_t)domain)) {
        free(domain);
        return NULL;
    }
    domain->epoch_us = reader->info.start_us;
    return domain;
}

static fault open_packet(struct memgc_trace_reader *reader)
{
    const struct packet_header *header = &reader->packets.header;
    if (reader->ended)
        return "it follows the end of the trace";
    if (header->pid != reader->info.pid) { /* a forked child flushed its parent's buffer */
        reader->foreign_packets++;
        return reader->packets.whole ? NULL : "it is cut short";
    }
    if (header->version != reader->info.version)
        return "its format is not that of the first packet";
    if (header->version < 3 && header->first_block != reader->next_block)
        return "it does not follow on from the packet before";

    reader->domain = find_domain(reader, header->domain);
    if (!reader->domain)
        return memgc_fault_no_memory;
    if (!memgc_stack_passes_check(&reader->domain->stacks, &header->check))
        return "its check of the stack cache fails";
    reader->next_block = header->first_block;
    reader->event.domain = header->domain;
    return NULL;
}

static fault close_packet(struct memgc_trace_reader *reader)
{
    reader->domain = NULL;
    if (!reader->packets.whole)
        return "it is cut short";
    if (reader->next_block != reader->packets.header.next_block)
        return "it does not hold as many allocations as it says";
    return cursor_left(&reader->extra.in) > 0 ? "its extra records outrun its events" : NULL;
}

/* Makes an error final, and words it. */
static int stop(struct memgc_trace_reader *reader, int error, fault problem)
{
    char *out = reader->problem;
    const size_t size = sizeof reader->problem;
    uint64_t offset = reader->packets.offset;
    uint64_t end = offset + reader->packets.filled;
    if (error == -EBADMSG && problem)
        snprintf(out, size, "the packet at byte %" PRIu64 " is damaged: %s", offset, problem);
    else if (problem)
        snprintf(out, size, "%s", problem);
    else if (error == -ENODATA)
        snprintf(out, size, "it is cut short at byte %" PRIu64, end);
    else
        snprintf(out, size, "it cannot be read past byte %" PRIu64 ": %s", end, strerror(-error));
    return reader->error = error;
}

static int stop_at_fault(struct memgc_trace_reader *reader, fault problem)
{
    const struct packet_input *packets = &reader->packets;
    if (problem == memgc_fault_no_memory)
        return stop(reader, -ENOMEM, problem);
    if (!packets->whole && (!reader->domain || cursor_left(&packets->events) == 0))
        return stop(reader, -ENODATA, NULL);
    return stop(reader, -EBADMSG, problem);
}

/* Returns 1 if there is one, or else what memgc_trace_read() must return. */
static int take_packet(struct memgc_trace_reader *reader)
{
    fault problem = NULL;
    int status = memgc_packet_input_next(&reader->packets, &problem);
    if (status == -EAGAIN)
        return reader->ended ? 0 : status;
    if (status == 0 && reader->info.version == 0)
        return stop(reader, -ENODATA, "it is empty");
    if (status == 0 && reader->info.extended && !reader->ended)
        return stop(reader, -ENODATA, NULL);
    return status < 0 ? stop(reader, status, problem) : status;
}

int memgc_trace_read(struct memgc_trace_reader *reader, const struct memgc_trace_event **event)
{
    if (reader->error)
        return reader->error;

    struct cursor *in = &reader->packets.events;
    for (bool is_event = false; !is_event;) {
        fault problem;
        if (!reader->domain) {
            int status = take_packet(reader);
            if (status != 1)
                return status;
            is_event = reader->info.version == 0;
            problem = is_event ? get_info(reader, in) : open_packet(reader);
        } else if (reader->extra.events_until == 0) {
            problem = get_extra(reader, &is_event);
        } else if (cursor_left(in) > 0) {
            problem = get_ordinary(reader, &is_event);
        } else {
            problem = close_packet(reader);
        }
        if (in->overrun)
            problem = "an event runs past its end";
        if (problem)
            return stop_at_fault(reader, problem);
    }
    *event = &reader->event;
    return 1;
}
