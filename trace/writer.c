/* Turns events into packets.
 *
 * An event first makes room for the most that it can take, since encoding changes state that the
 * packet's header describes, and so cannot be begun in one packet and finished in the next.
 */
#include "base/hash.h"
#include "trace/extra.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    EVENT_MAX_BYTES = 64, /* apart from a stack or frames */
    ROOM_BYTES = PACKET_MAX_BYTES - PACKET_HEADER_BYTES - CARRIER_MAX_OVERHEAD - EVENT_MAX_BYTES -
                 EXTRA_MAX_BYTES,
    RECENT_LOCATIONS = 4096,
};

_Static_assert(ROOM_BYTES >= (int)STACK_MAX_BYTES && ROOM_BYTES >= (int)LOCATION_MAX_BYTES,
               "any event fits in an empty packet");

struct memgc_trace_writer {
    memgc_trace_output *output;
    void *context;
    int error; /* the output's first */
    enum { BEFORE_INFO, WRITING, ENDED } stage;
    double rate;
    uint64_t start_us;
    uint64_t packet_count;

    /* The open packet is its header and carrier in `packet`, then the batch, then `events`. */
    struct packet_header header;
    uint8_t *carrier_end; /* NULL while no packet is open */
    uint8_t *events_end;
    uint8_t packet[PACKET_MAX_BYTES];
    uint8_t events[PACKET_MAX_BYTES];

    /* Some of the ids that are defined; those in the stack caches are too. To define one again is
     * only a waste. */
    uint64_t defined[RECENT_LOCATIONS];
    struct recent_names names;
    struct encoded_stack encoded;
    struct extra_writer extra;
    struct stack_encoder allocation_stacks;
    struct stack_encoder cpu_stacks;
    struct stack_encoder mapping_stacks;
};

int memgc_trace_writer_create(memgc_trace_output *output, void *context,
                              struct memgc_trace_writer **out)
{
    struct memgc_trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return -ENOMEM;
    writer->output = output;
    writer->context = context;
    *out = writer;
    return 0;
}

void memgc_trace_writer_destroy(struct memgc_trace_writer *writer)
{
    free(writer);
}

static void send_packet(struct memgc_trace_writer *writer, const uint8_t *end)
{
    size_t bytes = (size_t)(end - writer->packet);
    memgc_packet_seal(writer->packet, bytes, &writer->header);
    if (!writer->error)
        writer->error = writer->output(writer->context, writer->packet, bytes);
    writer->packet_count++;
}

int memgc_trace_flush(struct memgc_trace_writer *writer)
{
    if (writer->carrier_end) {
        uint8_t *out = memgc_extra_close_carrier(&writer->extra, writer->carrier_end);
        send_packet(writer,
                    mempcpy(out, writer->events, (size_t)(writer->events_end - writer->events)));
        writer->carrier_end = NULL;
    }
    return writer->error;
}

static void open_packet(struct memgc_trace_writer *writer, uint64_t epoch_us)
{
    struct packet_header *header = &writer->header;
    header->first_us = epoch_us;
    header->first_block = header->next_block;
    header->check = memgc_stack_make_check(&writer->allocation_stacks, writer->packet_count);

    uint8_t *out = put_event_header(writer->packet + PACKET_HEADER_BYTES, CODE_LOCATION, epoch_us);
    writer->carrier_end =
        memgc_extra_open_carrier(&writer->extra, &writer->names, out, writer->packet_count);
    writer->events_end = writer->events;
}

/* Leaves a packet open that can take an event at the present time, with a stack or frames of
 * `bytes` bytes. */
static void make_room(struct memgc_trace_writer *writer, size_t bytes)
{
    uint64_t epoch_us = writer->start_us + writer->extra.now_us;
    if (writer->carrier_end) {
        size_t used = (size_t)(writer->events_end - writer->events) + writer->extra.bytes;
        if (used + bytes > ROOM_BYTES || epoch_us - writer->header.first_us > EVENT_TIME_MASK)
            memgc_trace_flush(writer);
    }
    if (!writer->carrier_end)
        open_packet(writer, epoch_us);
    writer->header.last_us = epoch_us;
}

/* Returns where the event's fields go. Its extra records must have been written. */
static uint8_t *begin_event(struct memgc_trace_writer *writer, unsigned code)
{
    writer->extra.events_since++;
    return put_event_header(writer->events_end, code, writer->header.last_us);
}

static int write_info(struct memgc_trace_writer *writer, const struct memgc_trace_info *info)
{
    bool rate_is_valid = info->rate >= 0 && info->rate <= 1;
    if (!rate_is_valid || (info->word_bits != 32 && info->word_bits != 64) ||
        info->start_us >= NUMBER_LIMIT)
        return -EINVAL;
    writer->stage = WRITING;
    writer->rate = info->rate;
    writer->start_us = info->start_us;
    writer->header = (struct packet_header){.first_us = info->start_us,
                                            .last_us = info->start_us,
                                            .pid = info->pid,
                                            .check.slot = NO_CHECK};

    uint8_t *out =
        put_event_header(writer->packet + PACKET_HEADER_BYTES, CODE_INFO, info->start_us);
    out = mempcpy(out, &info->rate, sizeof info->rate);
    out = put_fixed(out, info->word_bits, 1);
    out = put_string(out, info->executable, MEMGC_TRACE_MAX_TEXT);
    out = put_string(out, info->host, MEMGC_TRACE_MAX_TEXT);
    out = put_string(out, info->parameters, MEMGC_TRACE_MAX_TEXT);
    out = put_fixed(out, info->pid, 8);
    send_packet(writer, put_string(out, info->context, MEMGC_TRACE_MAX_TEXT));
    return 0;
}

enum { ADDRESS_NAME_BYTES = NAME_MAX + sizeof "+0x0123456789abcdef" };

/* Makes "libfoo.so+0x1234" without stdio, which a recorder inside a program must not enter. */
static void name_address(char name[static ADDRESS_NAME_BYTES], const char *path, uint64_t offset)
{
    const char *base = path ? basename(path) : "";
    char *out = stpcpy(mempcpy(name, base, clipped_length(base, NAME_MAX)), "+0x");
    for (int shift = 60; shift >= 0; shift -= 4)
        if (offset >> shift || shift == 0)
            *out++ = "0123456789abcdef"[offset >> shift & 0xf];
    *out = '\0';
}

static void define_location(struct memgc_trace_writer *writer, struct memgc_trace_location location)
{
    char name[ADDRESS_NAME_BYTES];
    struct memgc_trace_frame frame = {.function = name};
    if (location.module && location.frame_count == 0) {
        name_address(name, location.module->path, location.offset);
        frame.file = location.module->path;
        location.frames = &frame;
        location.frame_count = 1;
    }

    make_room(writer, memgc_location_bytes_at_most(&location));
    if (location.module)
        memgc_extra_put_address(&writer->extra, &location);
    uint8_t *out = begin_event(writer, CODE_LOCATION);
    writer->events_end = memgc_location_encode(&writer->names, out, &location);
}

/* Defines the stack's new locations, makes room for its event, and encodes it in `encoded`. */
static int encode_stack(struct memgc_trace_writer *writer, struct stack_encoder *encoder,
                        const struct memgc_trace_stack *stack)
{
    size_t common_prefix = memgc_stack_common_prefix(encoder, stack);
    for (size_t i = common_prefix; i < stack->depth; i++) {
        uint64_t id = stack->locations[i]->id;
        if (id == 0 || id >= CARRIER_FIRST_ID)
            return -EINVAL;
        uint64_t *defined = &writer->defined[hash_number(id) % RECENT_LOCATIONS];
        if (*defined != id && !memgc_stack_is_cached(&writer->allocation_stacks, id) &&
            !memgc_stack_is_cached(&writer->cpu_stacks, id) &&
            !memgc_stack_is_cached(&writer->mapping_stacks, id))
            define_location(writer, *stack->locations[i]);
        *defined = id;
    }
    make_room(writer, MIN(stack->depth - common_prefix, STACK_CUT_DEPTH) * STACK_CODE_MAX_BYTES);
    memgc_stack_encode(encoder, stack, common_prefix, &writer->encoded);
    return 0;
}

static bool can_be_weighed(const struct memgc_trace_writer *writer,
                           const struct memgc_trace_allocation *allocation)
{
    return allocation->words < NUMBER_LIMIT && allocation->samples < NUMBER_LIMIT &&
           writer->rate >= LEAST_RATE;
}

static int write_allocation(struct memgc_trace_writer *writer,
                            const struct memgc_trace_allocation *allocation)
{
    if (!can_be_weighed(writer, allocation) || (unsigned)allocation->heap > MEMGC_TRACE_EXTERNAL)
        return -EINVAL;
    int error = encode_stack(writer, &writer->allocation_stacks, &allocation->stack);
    if (error)
        return error;
    const struct encoded_stack *stack = &writer->encoded;
    memgc_extra_put_allocation(&writer->extra, allocation, stack->cut);

    bool is_short = allocation->heap == MEMGC_TRACE_MINOR && allocation->samples == 1 &&
                    allocation->words >= 1 && allocation->words <= SHORT_MAX_WORDS &&
                    stack->code_count <= UINT8_MAX;
    uint8_t *out = begin_event(writer, is_short ? CODE_SHORT + allocation->words : CODE_ALLOCATION);
    if (!is_short) {
        out = put_vint(put_vint(out, allocation->words), allocation->samples);
        out = put_fixed(out, allocation->heap, 1);
    }
    out = put_vint(out, stack->common_prefix);
    out = is_short ? put_fixed(out, stack->code_count, 1) : put_fixed(out, stack->code_count, 2);
    writer->events_end = mempcpy(out, stack->codes, stack->bytes);
    writer->header.next_block++;
    return 0;
}

static int write_block_event(struct memgc_trace_writer *writer, enum event_code code,
                             uint64_t block)
{
    if (block >= writer->header.next_block)
        return -EINVAL;
    make_room(writer, 0);
    writer->events_end = put_vint(begin_event(writer, code), writer->header.next_block - 1 - block);
    return 0;
}

static int write_extra(struct memgc_trace_writer *writer, const struct memgc_trace_event *event)
{
    if ((unsigned)event->kind > MEMGC_TRACE_TALLY ||
        (event->kind == MEMGC_TRACE_MAPPING && !can_be_weighed(writer, &event->mapping)) ||
        (event->kind == MEMGC_TRACE_PAUSE && (unsigned)event->pause.kind > MEMGC_TRACE_PAUSE_MAJOR))
        return -EINVAL;
    int error = 0;
    if (event->kind == MEMGC_TRACE_CPU_SAMPLE)
        error = encode_stack(writer, &writer->cpu_stacks, &event->cpu_sample.stack);
    else if (event->kind == MEMGC_TRACE_MAPPING)
        error = encode_stack(writer, &writer->mapping_stacks, &event->mapping.stack);
    else
        make_room(writer, 0);
    if (error)
        return error;
    memgc_extra_put_event(&writer->extra, event, &writer->encoded);
    if (event->kind == MEMGC_TRACE_END) {
        writer->stage = ENDED;
        memgc_trace_flush(writer);
    }
    return 0;
}

static int write_event(struct memgc_trace_writer *writer, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_INFO)
        return writer->stage == BEFORE_INFO ? write_info(writer, &event->info) : -EINVAL;
    if (writer->stage != WRITING || event->time_us >= NUMBER_LIMIT)
        return -EINVAL;

    writer->extra.now_us = MAX(writer->extra.now_us, event->time_us);
    switch (event->kind) {
    case MEMGC_TRACE_ALLOCATION:
        return write_allocation(writer, &event->allocation);
    case MEMGC_TRACE_PROMOTION:
        return write_block_event(writer, CODE_PROMOTION, event->block);
    case MEMGC_TRACE_DEATH:
        return write_block_event(writer, CODE_DEATH, event->block);
    default:
        return write_extra(writer, event);
    }
}

int memgc_trace_write(struct memgc_trace_writer *writer, const struct memgc_trace_event *event)
{
    int error = write_event(writer, event);
    return writer->error ? writer->error : error;
}
