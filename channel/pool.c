#include "channel/pool.h"

#include <assert.h>
#include <string.h>

static_assert(POOL_MESSAGE_BYTES <= UINT16_MAX, "a header can hold any message's size");
static_assert(ATOMIC_LONG_LOCK_FREE == 2, "atomics work in signal handlers and shared memory");

enum lane_state { LANE_CLOSED, LANE_FREE, LANE_HELD };

void memgc_pool_open(struct pool_gate *gate, struct pool *pool, unsigned first, unsigned end)
{
    if (first == 0)
        gate->pool = pool;
    for (unsigned i = first; i < end; i++) {
        gate->lanes[i].ring = pool->rings[i];
        gate->lanes[i].head = gate->lanes[i].tail = 0;
        memgc_pool_cancel(gate, i);
    }
}

/* Acquires what the last holder released in memgc_pool_cancel(). */
static bool take_lane(struct pool_lane *lane, enum lane_state state)
{
    int expected = LANE_FREE;
    return atomic_compare_exchange_strong_explicit(&lane->state, &expected, state,
                                                   memory_order_acquire, memory_order_relaxed);
}

bool memgc_pool_close(struct pool_gate *gate, unsigned first)
{
    bool closed = true;
    for (struct pool_lane *lane = gate->lanes + first; lane < gate->lanes + POOL_LANES; lane++)
        closed &= take_lane(lane, LANE_CLOSED) || atomic_load(&lane->state) == LANE_CLOSED;
    return closed;
}

/* Whether at most `bytes` are unread. The reader's cache line is touched only when in doubt. */
static bool unread_is_within(struct pool_gate *gate, unsigned index, size_t bytes)
{
    struct pool_lane *lane = &gate->lanes[index];
    if (lane->head - lane->tail <= bytes)
        return true;
    struct pool *pool = gate->pool;
    /* Pairs with the release in read_lane(): the reader is done with what we will overwrite. */
    lane->tail = atomic_load_explicit(&pool->marks[index].tail, memory_order_acquire);
    return lane->head - lane->tail <= bytes;
}

static struct pool_header *message_at(struct pool *pool, unsigned lane, uint64_t position)
{
    return (struct pool_header *)(pool->rings[lane] + position % POOL_LANE_BYTES);
}

static struct pool_header *room_of(const struct pool_lane *lane)
{
    return (struct pool_header *)(lane->ring + lane->head % POOL_LANE_BYTES);
}

void *memgc_pool_reserve(struct pool_gate *gate, unsigned *lane, size_t bytes)
{
    for (unsigned i = 0; i < POOL_LANES; i++) {
        unsigned index = (*lane + i) % POOL_LANES;
        if (!take_lane(&gate->lanes[index], LANE_HELD))
            continue;
        if (unread_is_within(gate, index, POOL_LANE_BYTES - bytes)) {
            *lane = index;
            return room_of(&gate->lanes[index]);
        }
        memgc_pool_cancel(gate, index);
    }
    return NULL;
}

uint64_t memgc_pool_commit(struct pool_gate *gate, unsigned lane, size_t bytes)
{
    struct pool *pool = gate->pool;
    uint64_t *head = &gate->lanes[lane].head;
    struct pool_header *header = room_of(&gate->lanes[lane]);

    /* Releases, to the load in memgc_pool_read(), every commit that came before this one. */
    uint64_t ticket = atomic_fetch_add_explicit(&pool->tickets, 1, memory_order_release);
    header->ticket = ticket;
    header->bytes = (bytes + 7) & ~(size_t)7;
    *head += header->bytes;
    atomic_store_explicit(&pool->marks[lane].head, *head, memory_order_release);
    memgc_pool_cancel(gate, lane);
    return ticket;
}

void memgc_pool_cancel(struct pool_gate *gate, unsigned lane)
{
    atomic_store_explicit(&gate->lanes[lane].state, LANE_FREE, memory_order_release);
}

bool memgc_pool_is_filling(struct pool_gate *gate, unsigned lane)
{
    return !unread_is_within(gate, lane, POOL_LANE_BYTES / 2);
}

uint64_t memgc_pool_bytes_read(const struct pool *pool)
{
    uint64_t bytes = 0;
    for (unsigned lane = 0; lane < POOL_LANES; lane++)
        bytes += atomic_load_explicit(&pool->marks[lane].tail, memory_order_relaxed);
    return bytes;
}

/* A lane with unread messages, during one merge. */
struct lane_head {
    unsigned lane;
    uint64_t head;
    uint64_t ticket; /* of its next message, or UINT64_MAX if it has none */
};

static void peek(struct pool_reader *reader, struct lane_head *unread)
{
    uint64_t tail = reader->tails[unread->lane];
    unread->ticket =
        tail == unread->head ? UINT64_MAX : message_at(reader->pool, unread->lane, tail)->ticket;
}

/* Consumes the lane's messages up to the ticket `last`. */
static size_t read_lane(struct pool_reader *reader, struct lane_head *unread, uint64_t last,
                        pool_consumer *consume, void *context)
{
    uint64_t *tail = &reader->tails[unread->lane];
    struct pool_header *copy = (struct pool_header *)reader->copy;
    size_t count = 0;
    for (; unread->ticket <= last; count++) {
        const struct pool_header *message = message_at(reader->pool, unread->lane, *tail);
        size_t bytes = *(const volatile uint16_t *)&message->bytes; /* read exactly once */
        if (bytes < sizeof *message || bytes > POOL_MESSAGE_BYTES || bytes % 8 != 0 ||
            bytes > unread->head - *tail) {
            reader->corrupt = true;
            break;
        }
        memcpy(copy, message, bytes);
        copy->bytes = bytes;
        reader->copy[bytes / 8] = 0;
        consume(context, unread->lane, copy);
        *tail += bytes;
        peek(reader, unread);
    }
    atomic_store_explicit(&reader->pool->marks[unread->lane].tail, *tail, memory_order_release);
    return count;
}

static size_t find_heads(struct pool_reader *reader, struct lane_head heads[static POOL_LANES])
{
    size_t count = 0;
    for (unsigned lane = 0; lane < POOL_LANES; lane++) {
        /* Pairs with the release in memgc_pool_commit(). */
        uint64_t head = atomic_load_explicit(&reader->pool->marks[lane].head, memory_order_acquire);
        if (head - reader->tails[lane] > POOL_LANE_BYTES)
            reader->corrupt = true;
        if (head != reader->tails[lane]) {
            heads[count] = (struct lane_head){.lane = lane, .head = head};
            peek(reader, &heads[count++]);
        }
    }
    return count;
}

size_t memgc_pool_read(struct pool_reader *reader, pool_consumer *consume, void *context)
{
    uint64_t tickets = atomic_load_explicit(&reader->pool->tickets, memory_order_acquire);
    struct lane_head heads[POOL_LANES];
    size_t head_count = find_heads(reader, heads);

    size_t count = 0;
    while (head_count > 0 && !reader->corrupt) {
        struct lane_head *first = heads;
        uint64_t second = UINT64_MAX;
        for (struct lane_head *unread = heads + 1; unread < heads + head_count; unread++) {
            if (unread->ticket < first->ticket) {
                second = first->ticket;
                first = unread;
            } else if (unread->ticket < second) {
                second = unread->ticket;
            }
        }
        if (first->ticket >= tickets)
            break;
        count +=
            read_lane(reader, first, second < tickets ? second : tickets - 1, consume, context);
    }
    return count;
}
