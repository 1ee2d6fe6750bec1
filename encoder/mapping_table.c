#include "encoder/encoder.h"

#include "trace/facts.h"

#include <errno.h>
#include <sys/param.h>

/* No address space is as large, and a trace can hold any size below it. */
#define ADDRESS_LIMIT (UINT64_C(1) << 58)

static void write_change(struct encoder *encoder, uint64_t time_ns, uint64_t mapping,
                         uint64_t bytes, uint64_t resident_bytes)
{
    memgc_encoder_store(encoder, &encoder->mappings.bytes, mapping, bytes);
    memgc_encoder_store(encoder, &encoder->mappings.resident, mapping, resident_bytes);
    struct memgc_trace_event event = {.kind = MEMGC_TRACE_MAPPING_CHANGE,
                                      .mapping_change = {mapping - 1, bytes, resident_bytes}};
    memgc_encoder_write(encoder, time_ns, &event);
}

/* It is not known which of the lost pages were resident. The next reading corrects the figure. */
static void shrink(struct encoder *encoder, uint64_t time_ns, uint64_t mapping, uint64_t lost_bytes)
{
    uint64_t bytes = word_table_get(&encoder->mappings.bytes, mapping) - lost_bytes;
    uint64_t resident_bytes = word_table_get(&encoder->mappings.resident, mapping);
    write_change(encoder, time_ns, mapping, bytes, MIN(resident_bytes, bytes));
}

/* Takes the addresses from `start` to `end` out of the ranges that are older than `ticket`. */
static void cut(struct encoder *encoder, uint64_t time_ns, uint64_t start, uint64_t end,
                uint64_t ticket)
{
    struct range_set *ranges = &encoder->mappings.ranges;
    struct mapped_range *range;
    while (start < end && (range = memgc_range_set_next(ranges, start)) && range->start < end) {
        const struct mapped_range old = *range;
        uint64_t from = MAX(start, old.start);
        start = MIN(end, old.end);
        if (old.ticket > ticket)
            continue;
        if (old.start < from)
            range->end = from;
        else
            memgc_range_set_remove(ranges, old.start);
        const struct mapped_range rest = {start, old.end, old.ticket, old.mapping};
        encoder_require(encoder, start == old.end || memgc_range_set_add(ranges, rest), -ENOMEM);
        if (old.mapping)
            shrink(encoder, time_ns, old.mapping, start - from);
    }
}

void memgc_mappings_follow(struct encoder *encoder, const struct range_message *message)
{
    struct mappings *mappings = &encoder->mappings;
    const uint64_t gone = message->gone_start, made = message->made_start;
    const uint64_t time_ns = message->message.time_ns, ticket = message->message.header.ticket;
    if (message->action == RANGE_BEGIN_REMAP) {
        const struct mapped_range *range = memgc_range_set_next(&mappings->ranges, gone);
        memgc_encoder_store(encoder, &mappings->remaps, ticket, range && range->start <= gone);
        return;
    }
    if ((gone | message->gone_bytes | made | message->made_bytes) >= ADDRESS_LIMIT) {
        encoder_require(encoder, false, -EBADMSG);
        return;
    }

    bool is_remap = message->action == RANGE_END_REMAP;
    bool is_own = !is_remap || word_table_get(&mappings->remaps, message->remap_ticket);
    memgc_encoder_store(encoder, &mappings->remaps, message->remap_ticket, 0);
    cut(encoder, time_ns, gone, gone + message->gone_bytes,
        is_remap ? message->remap_ticket : UINT64_MAX);
    const struct mapped_range range = {made, made + message->made_bytes, ticket, 0};
    cut(encoder, time_ns, range.start, range.end, UINT64_MAX);
    if (is_own && range.end > range.start)
        encoder_require(encoder, memgc_range_set_add(&mappings->ranges, range), -ENOMEM);
}

bool memgc_mappings_number(struct encoder *encoder, uint64_t start,
                           struct memgc_trace_allocation *mapping)
{
    struct mappings *mappings = &encoder->mappings;
    struct mapped_range *range = memgc_range_set_next(&mappings->ranges, start);
    if (!range || range->start != start || range->mapping)
        return false;
    mapping->block = mappings->next_number++;
    mapping->words = (range->end - start) / sizeof(uint64_t);
    mapping->samples = MIN(mapping->samples, mapping->words);
    range->mapping = mapping->block + 1;
    memgc_encoder_store(encoder, &mappings->bytes, range->mapping, range->end - start);
    return true;
}

/* `runs` begins with the first that may reach the range. A run's bytes count as evenly spread. */
static uint64_t resident_in(const struct mapped_range *range, const struct resident_run *runs,
                            const struct resident_run *end)
{
    double bytes = 0;
    for (const struct resident_run *run = runs; run < end && run->start < range->end; run++)
        bytes += (double)(MIN(run->end, range->end) - MAX(run->start, range->start)) *
                 ((double)run->resident_bytes / (double)(run->end - run->start));
    return (uint64_t)bytes;
}

/* Adds up each sampled mapping's bytes in `found`, and returns those of all ranges. */
static uint64_t count_resident(struct encoder *encoder, const struct resident_run *runs,
                               const struct resident_run *end, struct word_table *found)
{
    const struct range_set *ranges = &encoder->mappings.ranges;
    uint64_t total = 0;
    for (const struct mapped_range *range = memgc_range_set_next(ranges, 0); range;
         range = memgc_range_set_next(ranges, range->end)) {
        while (runs < end && runs->end <= range->start)
            runs++;
        uint64_t bytes = resident_in(range, runs, end);
        total += bytes;
        if (range->mapping)
            memgc_encoder_store(encoder, found, range->mapping,
                                word_table_get(found, range->mapping) + bytes);
    }
    return total;
}

void memgc_mappings_write_resident(struct encoder *encoder, uint64_t time_ns,
                                   const struct resident_run *runs, size_t count)
{
    struct mappings *mappings = &encoder->mappings;
    struct word_table found = {0};
    uint64_t total = count_resident(encoder, runs, runs + count, &found);
    for (const struct mapped_range *range = memgc_range_set_next(&mappings->ranges, 0); range;
         range = memgc_range_set_next(&mappings->ranges, range->end)) {
        uint64_t mapping = range->mapping, bytes = word_table_get(&found, mapping);
        if (bytes != word_table_get(&mappings->resident, mapping))
            write_change(encoder, time_ns, mapping, word_table_get(&mappings->bytes, mapping),
                         bytes);
    }
    word_table_clear(&found);
    if (!mappings->measured || total != mappings->resident_bytes)
        memgc_encoder_fact(encoder, time_ns, FACT_MAPPINGS_RESIDENT, total, NULL);
    mappings->measured = true;
    mappings->resident_bytes = total;
}

void memgc_mappings_clear(struct mappings *mappings)
{
    memgc_range_set_clear(&mappings->ranges);
    word_table_clear(&mappings->bytes);
    word_table_clear(&mappings->resident);
    word_table_clear(&mappings->remaps);
}
