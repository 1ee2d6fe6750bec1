/* Turns a pool's messages into a trace's events.
 *
 * The messages come from memory that the program can write to, so each is checked first. The
 * encoder belongs to one thread at a time, and does not call malloc().
 */
#ifndef ENCODER_ENCODER_H
#define ENCODER_ENCODER_H

#include "encoder/places.h"

/* Set the first group, and places.resolve if there are symbols. The rest starts as zeros. */
struct encoder {
    struct memgc_trace_writer *writer;
    uint64_t start_ns;
    /* Shows a notice to the user. May be NULL. */
    void (*show_notice)(const char *text);
    /* Returns how many of a block's samples to keep. May be NULL. */
    uint64_t (*thin)(void *context, uint64_t samples);
    void *thin_context;

    /* The first failure, after which nothing is written: the writer's, -ENOMEM, or -EBADMSG for a
     * message that no producer would send. */
    int error;

    /* From the token of each live block to its number in the trace; see encoder_block(). */
    struct word_table blocks;
    uint64_t next_block;

    /* The sums of each owner's latest figures. */
    uint64_t held_bytes;
    uint64_t free_bytes;
    struct word_table held_by_owner;
    struct word_table free_by_owner;

    uint64_t snapshots_begun;
    uint64_t snapshots_ended;

    struct places places;
    struct encoder_stack {
        size_t depth;
        const struct memgc_trace_location *locations[PRODUCER_MAX_DEPTH];
    } stacks[POOL_LANES];
};

/* A value in `blocks` is a block's number, above a bit that is set until it leaves the nursery. */
static inline uint64_t encoder_block(uint64_t number, bool young)
{
    return number << 1 | young;
}

static inline uint64_t encoder_block_number(uint64_t value)
{
    return value >> 1;
}

static inline bool encoder_block_is_young(uint64_t value)
{
    return value & 1;
}

/* A pool_consumer, whose context is the encoder. */
void memgc_encoder_consume(void *context, unsigned lane, struct pool_header *header);

/* Adds an event that no message stands for. */
void memgc_encoder_write(struct encoder *encoder, uint64_t time_ns,
                         struct memgc_trace_event *event);
/* Shows a line to the user, and keeps it in the trace. */
void memgc_encoder_notice(struct encoder *encoder, const char *text);

/* Frees all but the writer. */
void memgc_encoder_clear(struct encoder *encoder);

#endif
