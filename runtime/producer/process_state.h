/* The recording state of this process, and the way by which its messages leave.
 *
 * The channel has one address for the life of the process: each trace maps new memory over the
 * last one's. A thread that is still sending as a trace ends therefore never touches unmapped
 * memory.
 *
 * Address space counts against the program's limits, and all of it against mlockall(). So only the
 * first lanes of a recorder's channel are mapped, until all of those are full or held at once.
 */
#ifndef RUNTIME_PRODUCER_PROCESS_STATE_H
#define RUNTIME_PRODUCER_PROCESS_STATE_H

#include "channel/messages.h"
#include "runtime/producer/producer.h"

#include <pthread.h>

/* Who reads the channel: `memgc record`, or an encoder in this process. */
struct reader_calls {
    /* Called after each message that is not a signal handler's, and now and then besides.
     * `urgent` says that the pool is filling. */
    void (*service)(uint64_t now_ns, bool urgent);
    /* Called in the child of a fork, which has no trace. It may attach one. */
    void (*forked)(void);
    /* Called once a recorder has made no progress for CHANNEL_STALL_NS. NULL for an encoder in this
     * process, which shows none while it reads symbols, and so gets CHANNEL_PATIENCE_NS. */
    void (*stalled)(void);
};

enum { PROCESS_KNOWN_KEYS = 1 << 15, PROCESS_FIRST_LANES = 4 };

/* It belongs to whoever holds its lane. */
struct lane_stack {
    size_t depth;
    uint64_t last[MESSAGE_MAX_DEPTH];     /* as the encoder has it, outermost first */
    uintptr_t scratch[MESSAGE_MAX_DEPTH]; /* innermost first */
    uintptr_t stack_pointers[MESSAGE_MAX_DEPTH];
};

/* What the producers remember of one trace. It reads as zeros at the start of the next, and in a
 * child, even one that was made without the fork handlers. */
struct producers {
    struct pool_gate gate;
    atomic_bool lanes_are_final; /* the other lanes have been opened, or never will be */
    _Atomic uint64_t stalled_at; /* the reader's progress when a wait last timed out, or 0 */
    struct lane_stack stacks[PROCESS_FIRST_LANES];

    _Atomic uint64_t known_keys[PROCESS_KNOWN_KEYS]; /* a cache of those that were described */
};

/* Only process_state.c writes to this. The pointers are set before `sending` first is. */
extern struct process_state {
    atomic_bool sending;
    atomic_uint trace; /* counts the traces of this process and its ancestors */
    struct channel *channel;
    struct producers *producers;
    struct lane_stack *other_stacks; /* of the lanes after the first; set before those open */
    /* What turns this process's monotonic clock into the reader's. */
    _Atomic uint64_t clock_offset_ns;
} memgc_process;

static inline struct lane_stack *process_lane_stack(unsigned held_lane)
{
    return held_lane < PROCESS_FIRST_LANES
               ? &memgc_process.producers->stacks[held_lane]
               : &memgc_process.other_stacks[held_lane - PROCESS_FIRST_LANES];
}

/* A reading of monotonic_ns(), as a message must have it. */
static inline uint64_t process_reader_time_ns(uint64_t time_ns)
{
    return time_ns + atomic_load_explicit(&memgc_process.clock_offset_ns, memory_order_relaxed);
}

static inline bool process_is_sending(void)
{
    return atomic_load_explicit(&memgc_process.sending, memory_order_acquire);
}

/* The callers of the next three exclude each other. */

/* Maps a new channel from `descriptor`, or from nothing if that is -1. Returns 0 or -errno. */
int memgc_process_map_channel(int descriptor);
/* Starts to send through the channel that was just mapped. Follow it with
 * memgc_process_notify_sources(). */
void memgc_process_attach(const struct reader_calls *reader_calls, uint64_t clock_offset_ns,
                          double rate);
void memgc_process_detach(void);

/* Uses only the first lanes for the rest of this trace, and unmaps the others. */
void memgc_process_close_other_lanes(void);

/* Stops sending, because the reader is lost. The sources may be holding their locks, so they are
 * not told. Returns false if it had been stopped already. Safe in a signal handler. */
bool memgc_process_abandon(void);

double memgc_process_rate(void);
void memgc_process_pause(bool paused);
void memgc_process_watch_rate(void (*changed)(void));
/* Has every source read again the rate and the requests for paths. */
void memgc_process_notify_sources(void);
/* Lets the reader do what is due. */
void memgc_process_service_reader(void);

/* Calls the adapters' usage hooks if they are due, or in any case with `now_ns` UINT64_MAX. */
void memgc_process_poll_usage(uint64_t now_ns);

/* For the child of a fork. Frees a lock, and returns false if another thread was holding it, so
 * that what it guards may be inconsistent. */
static inline bool process_recover_lock(pthread_mutex_t *lock)
{
    if (pthread_mutex_trylock(lock) == 0)
        return pthread_mutex_unlock(lock) == 0;
    pthread_mutex_init(lock, NULL);
    return false;
}

/* A message that is being written. */
struct draft {
    bool in_handler; /* set by the caller: never wait */
    bool urgent;     /* likewise: wake the reader */
    unsigned lane;
    struct message *message;
};

/* Returns room for `bytes`, with the `struct message` filled in. Waits for room unless in a
 * handler, or the reader stands still. Returns NULL if there is none, or no trace. */
void *memgc_draft_begin(struct draft *draft, enum message_kind kind, size_t bytes);
/* `end` is the first byte that is not part of the message. Returns the ticket. */
uint64_t memgc_draft_send(struct draft *draft, const void *end);
void memgc_draft_cancel(struct draft *draft);

/* Copies at most `size` bytes, NUL included, and returns their end. NULL is copied as "". */
char *memgc_draft_text(char *out, const char *text, size_t size);

/* Begins and sends a text_message, which has no text if `size` is 0. Returns whether it went. */
bool memgc_draft_send_text(struct draft *draft, enum message_kind kind, uint64_t subject,
                           const char *text, size_t size);

#endif
