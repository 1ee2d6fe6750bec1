#include "runtime/producer/mapping_messages.h"

#include "runtime/producer/process_state.h"

static bool has_mappings(void)
{
    return process_is_sending() &&
           atomic_load_explicit(&memgc_process.channel->has_mappings, memory_order_relaxed);
}

static uint64_t send_ranges(enum range_action action, uint64_t ticket, struct address_range gone,
                            struct address_range made)
{
    struct draft draft = {0};
    struct range_message *message = memgc_draft_begin(&draft, MESSAGE_RANGE, sizeof *message);
    if (!message)
        return 0;
    message->action = action;
    message->remap_ticket = ticket;
    message->gone_start = gone.start;
    message->gone_bytes = range_bytes(gone);
    message->made_start = made.start;
    message->made_bytes = range_bytes(made);
    return memgc_draft_send(&draft, message + 1);
}

void memgc_producer_map(struct address_range range)
{
    if (send_ranges(RANGE_CHANGE, 0, (struct address_range){0}, range) && !has_mappings())
        memgc_process.channel->has_mappings = true;
}

void memgc_producer_unmap(struct address_range range)
{
    if (has_mappings())
        send_ranges(RANGE_CHANGE, 0, range, (struct address_range){0});
}

uint64_t memgc_producer_begin_remap(uintptr_t start)
{
    if (!has_mappings())
        return 0;
    return send_ranges(RANGE_BEGIN_REMAP, 0, range_at(start, 0), (struct address_range){0});
}

void memgc_producer_end_remap(uint64_t ticket, struct address_range gone, struct address_range made)
{
    send_ranges(RANGE_END_REMAP, ticket, gone, made);
}
