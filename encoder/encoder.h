/* Turns a pool's messages into a trace's events.
 *
 * The messages come from memory that the program can write to, so each is checked first. The
 * encoder belongs to one thread at a time, and does not call malloc().
 */
#ifndef ENCODER_ENCODER_H
#define ENCODER_ENCODER_H

#include "base/geometric.h"
#include "encoder/mapping_table.h"
#include "encoder/places.h"
#include "trace/allocators.h"

/* Set `writer`, `start_ns` and `show_notice`, and places.resolve if there are symbols. The rest
 * starts as zeros. */
struct encoder {
    struct memgc_trace_writer *writer;
    uint64_t start_ns;
    /* Shows a notice to the user. May be NULL. */
    void (*show_notice)(const char *text);

    /* The first failure, after which nothing is written: the writer's, -ENOMEM, or -EBADMSG for a
     * message that no producer would send. */
    int error;

    struct geometric thinner; /* chooses the samples to keep, unless its rate is 0 */

    /* From the token of each live block to its number in the trace; see block_value(). */
    struct word_table blocks;
    uint64_t next_block;
    /* Likewise, the dead blocks that a search under way may name: those below a number. */
    struct word_table searched_blocks;
    uint64_t searched_below;
    unsigned allocator;  /* that of the last allocation, as its message numbered it */
    unsigned allocators; /* a bit for each that has had a sample */

    /* The sums of each owner's latest figures. */
    uint64_t held_bytes;
    uint64_t free_bytes;
    struct word_table held_by_owner;
    struct word_table free_by_owner;

    uint64_t snapshots_begun;
    uint64_t snapshots_ended;

    struct mappings mappings;
    struct places places;
    struct encoder_stack {
        size_t depth;
        const struct memgc_trace_location *locations[MESSAGE_MAX_DEPTH];
    } stacks[POOL_LANES];
};

/* Fails the encoder with `error` unless the condition holds, and returns the condition. */
static inline bool encoder_require(struct encoder *encoder, bool holds, int error)
{
    if (!holds && !encoder->error)
        encoder->error = error;
    return holds;
}

/* Sets a key's value, or with 0 removes the key. Fails the encoder if memory runs out. */
void memgc_encoder_store(struct encoder *encoder, struct word_table *table, uint64_t key,
                         uint64_t value);

/* A pool_consumer, whose context is the encoder. */
void memgc_encoder_consume(void *context, unsigned lane, struct pool_header *header);

/* Adds an event that no message stands for. */
void memgc_encoder_write(struct encoder *encoder, uint64_t time_ns,
                         struct memgc_trace_event *event);
/* Adds a fact, under a key of trace/facts.h. `text` may be NULL. */
void memgc_encoder_fact(struct encoder *encoder, uint64_t time_ns, const char *key, uint64_t number,
                        const char *text);
/* Says that blocks whose numbers are below this may be given paths after their deaths. 0 ends that.
 */
void memgc_encoder_expect_paths(struct encoder *encoder, uint64_t time_ns, uint64_t below);
/* Adds the path of the block with this token, if that is known. NULL says that it has none. */
void memgc_encoder_path(struct encoder *encoder, uint64_t time_ns, uint64_t token,
                        const char *text);
/* Shows a line to the user, and keeps it in the trace. */
void memgc_encoder_notice(struct encoder *encoder, const char *text);

/* Lowers the trace's rate: from now on, `share` times as many samples are kept as before. */
void memgc_encoder_thin(struct encoder *encoder, double share);

/* Changes a block's number, or returns false if the block is to be forgotten. */
typedef bool encoder_renumberer(const void *context, uint64_t *block);
/* Carries on after a copy of the trace that has kept `count` of its blocks. */
void memgc_encoder_renumber(struct encoder *encoder, uint64_t count, encoder_renumberer *renumber,
                            const void *context);

/* Frees all but the writer. */
void memgc_encoder_clear(struct encoder *encoder);

#endif
