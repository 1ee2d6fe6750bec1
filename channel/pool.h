/* Carries messages from any number of threads and signal handlers to one reader, in an order that
 * respects causality, and without anybody waiting.
 *
 * The pool is a set of rings, called lanes. A producer takes any lane that is free and has room,
 * fills in one message, draws a ticket from a shared counter, publishes the message and frees the
 * lane. The reader reads the counter, then each lane's head, and merges by ticket the messages
 * below what it read.
 *
 * Invariant: if A was committed before B was, the reader gets A first. A's head was stored before
 * B's ticket was drawn, so a reader whose count covers B sees A, whose ticket is lower. A producer
 * that stalls or dies keeps one lane from the others, and holds up no message but its own.
 * tests/record/pool.pml checks this argument.
 *
 * `struct pool` may be shared between processes, and the reader trusts nothing in it.
 */
#ifndef CHANNEL_POOL_H
#define CHANNEL_POOL_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    POOL_LANES = 32,
    POOL_LANE_BYTES = 128 * 1024,
    POOL_MESSAGE_BYTES = 12 * 1024, /* the most that can be reserved */
    POOL_CACHE_LINE = 64,
};

/* Every message begins with this. */
struct pool_header {
    uint64_t ticket;
    uint16_t bytes; /* header included; a multiple of 8 */
    uint16_t kind;  /* this and the rest are the producer's */
    uint32_t thread;
};

struct pool {
    alignas(POOL_CACHE_LINE) _Atomic uint64_t tickets;

    /* Bytes ever published and ever read. */
    struct {
        alignas(POOL_CACHE_LINE) _Atomic uint64_t head;
        alignas(POOL_CACHE_LINE) _Atomic uint64_t tail;
    } marks[POOL_LANES];

    /* A message never wraps. One that begins near the end runs on into the spare bytes. */
    alignas(POOL_CACHE_LINE) char rings[POOL_LANES][POOL_LANE_BYTES + POOL_MESSAGE_BYTES];
};

/* The producers' side, which is private to their process. Zeros are a closed gate. */
struct pool_gate {
    struct pool *_Atomic pool;
    struct pool_lane {
        alignas(POOL_CACHE_LINE) atomic_int state;
        char *ring; /* this and the rest belong to whoever holds the lane */
        uint64_t head;
        uint64_t tail; /* as last seen */
    } lanes[POOL_LANES];
};

/* Opens the closed lanes from `first` up to `end`. `pool` holds zeros there. With a `first` above 0
 * it may be another mapping of the same memory, and producers may be at work. */
void memgc_pool_open(struct pool_gate *gate, struct pool *pool, unsigned first, unsigned end);
/* Closes each lane from `first` on that nobody holds. Returns true if all those are closed: no
 * producer can then touch their rings. */
bool memgc_pool_close(struct pool_gate *gate, unsigned first);

/* The next four never wait, and are safe in a signal handler. */

/* Returns room for `bytes`, or NULL if no lane can give it now. The search begins at *lane, which
 * is left at the lane that is now held. */
void *memgc_pool_reserve(struct pool_gate *gate, unsigned *lane, size_t bytes);
/* Publishes the first `bytes` of the room, frees the lane and returns the ticket. */
uint64_t memgc_pool_commit(struct pool_gate *gate, unsigned lane, size_t bytes);
void memgc_pool_cancel(struct pool_gate *gate, unsigned lane);
/* Whether a lane that the caller holds is more than half full, so that the reader should be woken.
 */
bool memgc_pool_is_filling(struct pool_gate *gate, unsigned lane);

/* How many bytes the reader has ever consumed. */
uint64_t memgc_pool_bytes_read(const struct pool *pool);

/* The reader's side. Set `pool` and zero the rest. */
struct pool_reader {
    struct pool *pool;
    bool corrupt; /* something has written over the pool, and nothing more will be read */
    uint64_t tails[POOL_LANES];
    uint64_t copy[POOL_MESSAGE_BYTES / 8 + 1];
};

/* Gets a private copy, which is as long as its header says and is followed by a word of zeros. The
 * rest of its contents are unchecked. */
typedef void pool_consumer(void *context, unsigned lane, struct pool_header *message);

/* Consumes, among others, every message that was committed before the call. Returns how many. */
size_t memgc_pool_read(struct pool_reader *reader, pool_consumer *consume, void *context);

#endif
