#include "runtime/producer/process_state.h"

#include "base/geometric.h"
#include "base/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a producer first sleeps when the pool is full. */
#define FIRST_SLEEP_NS 200000

#define OTHER_STACKS_BYTES ((POOL_LANES - PROCESS_FIRST_LANES) * sizeof(struct lane_stack))

/* An allocator may have to walk its free lists to report, so that is held to 0.5% of the time. */
#define USAGE_PERIOD_NS UINT64_C(200000000)
#define USAGE_TIME_SHARE 200

struct process_state memgc_process;
THREAD_LOCAL bool memgc_producer_inside;

static const struct reader_calls *_Atomic current_reader;
static bool channel_is_partial;            /* only its first lanes are mapped */
static struct channel *_Atomic whole_view; /* a second mapping of a partial channel, or NULL */
static _Atomic double current_rate;
static atomic_bool is_paused;
static _Atomic int64_t own_bytes;
static _Atomic uint64_t usage_due_ns;

static THREAD_LOCAL uint32_t thread_id;
static THREAD_LOCAL unsigned last_lane;

/* A list that only grows, needs no lock, and ends at its first NULL. */
enum { CALLBACKS_PER_BLOCK = 15 };
struct callbacks {
    void (*_Atomic slots[CALLBACKS_PER_BLOCK])(void);
    struct callbacks *_Atomic more;
};

static struct callbacks rate_watchers, usage_watchers, fork_watchers;

static struct callbacks *next_block(struct callbacks *block)
{
    KEEP_ERRNO;
    struct callbacks *none = NULL, *more = block->more ? NULL : pages_map(sizeof *more);
    if (more && !atomic_compare_exchange_strong(&block->more, &none, more))
        munmap(more, sizeof *more);
    return block->more;
}

static void add_callback(struct callbacks *block, void (*callback)(void))
{
    for (; block; block = next_block(block))
        for (size_t i = 0; i < CALLBACKS_PER_BLOCK; i++) {
            void (*none)(void) = NULL;
            if (atomic_compare_exchange_strong(&block->slots[i], &none, callback))
                return;
        }
    memgc_producer_notice("memory ran out as a source of samples started, so it may miss blocks");
}

static void run_callbacks(const struct callbacks *block)
{
    KEEP_ERRNO;
    for (; block; block = block->more)
        for (size_t i = 0; i < CALLBACKS_PER_BLOCK && block->slots[i]; i++)
            block->slots[i]();
}

/* Sleeps, for longer as the wait goes on, and returns false at the timeout. It adds up its sleeps
 * and reads no clock, so that time in which the whole process was stopped does not count. */
static bool back_off(uint64_t *waited_ns)
{
    KEEP_ERRNO;
    uint64_t sleep_ns = FIRST_SLEEP_NS + *waited_ns / 64;
    struct timespec span = timespec_of(sleep_ns);
    uint32_t never_woken = 0;
    if (syscall(SYS_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &span) != 0 && errno == EINTR)
        sleep_ns = FIRST_SLEEP_NS; /* a signal has cut it short by an unknown time */
    *waited_ns += sleep_ns;
    return *waited_ns < CHANNEL_PATIENCE_NS;
}

/* Maps over `address`, unless that is NULL. A thread still in the last trace may be using
 * an atomic there, and gets the old page or the new. ThreadSanitizer would take mmap() for a plain
 * write that races with it, so the kernel is called directly. */
static void *map_at(void *address, size_t bytes, int descriptor)
{
    const long access = PROT_READ | PROT_WRITE;
    long flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *memory = address ? (void *)syscall(SYS_mmap, address, bytes, access, flags | MAP_FIXED,
                                             (long)descriptor, 0L)
                           : mmap(NULL, bytes, access, flags, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool close_lanes(unsigned first)
{
    for (uint64_t waited_ns = 0; !memgc_pool_close(&memgc_process.producers->gate, first);)
        if (!back_off(&waited_ns))
            return false;
    return true;
}

/* Returns whether it has opened more lanes. Safe in a signal handler. */
static bool open_other_lanes(void)
{
    struct producers *producers = memgc_process.producers;
    if (!atomic_load(&producers->gate.pool) || atomic_exchange(&producers->lanes_are_final, true))
        return false;
    KEEP_ERRNO;
    /* With an old size of 0, this maps the same memory again, and needs no descriptor. */
    struct channel *view =
        (void *)syscall(SYS_mremap, memgc_process.channel, 0L, sizeof *view, (long)MREMAP_MAYMOVE);
    struct lane_stack *stacks = view == MAP_FAILED ? NULL : map_at(NULL, OTHER_STACKS_BYTES, -1);
    if (stacks) {
        memgc_process.other_stacks = stacks;
        memgc_pool_open(&producers->gate, &view->pool, PROCESS_FIRST_LANES, POOL_LANES);
        whole_view = view;
    } else if (view != MAP_FAILED) {
        munmap(view, sizeof *view);
    }
    return stacks;
}

void memgc_process_close_other_lanes(void)
{
    if (!memgc_process.producers)
        return;
    memgc_process.producers->lanes_are_final = true;
    struct channel *view = atomic_exchange(&whole_view, NULL);
    if (view && close_lanes(PROCESS_FIRST_LANES)) {
        munmap(view, sizeof *view);
        munmap(memgc_process.other_stacks, OTHER_STACKS_BYTES);
        memgc_process.other_stacks = NULL;
    }
}

/* Maps the producers' own memory, with room for every lane if the channel is to be whole. */
static int map_producers(bool partial)
{
    struct process_state *process = &memgc_process;
    struct producers *producers = map_at(process->producers, sizeof *producers, -1);
    if (!producers)
        return -errno;
    madvise(producers, sizeof *producers, MADV_WIPEONFORK);
    if (!process->producers)
        process->producers = producers;
    if (partial)
        return 0;
    struct lane_stack *stacks = map_at(process->other_stacks, OTHER_STACKS_BYTES, -1);
    if (!stacks)
        return -errno;
    process->other_stacks = stacks;
    return 0;
}

int memgc_process_map_channel(int descriptor)
{
    struct process_state *process = &memgc_process;
    if (process->producers && !close_lanes(0))
        return -EBUSY;
    memgc_process_close_other_lanes();
    bool partial = descriptor >= 0;
    int error = map_producers(partial);
    if (error)
        return error;

    uint64_t tickets = process->channel ? process->channel->pool.tickets : 1;
    size_t bytes = partial ? offsetof(struct channel, pool.rings[PROCESS_FIRST_LANES])
                           : sizeof(struct channel);
    /* A whole channel does not fit where a partial one is, so the old one stays mapped. */
    struct channel *channel =
        map_at(channel_is_partial && !partial ? NULL : process->channel, bytes, descriptor);
    if (!channel)
        return -errno;
    if (!partial)
        madvise(channel, bytes, MADV_NOHUGEPAGE);
    if (process->channel != channel)
        process->channel = channel;
    channel_is_partial = partial;
    channel->pool.tickets = tickets;
    return 0;
}

void memgc_process_attach(const struct reader_calls *reader_calls, uint64_t clock_offset_ns,
                          double rate)
{
    struct process_state *process = &memgc_process;
    current_reader = reader_calls;
    usage_due_ns = 0;
    process->trace++;
    process->clock_offset_ns = clock_offset_ns;
    process->channel->own_bytes = own_bytes;
    process->producers->lanes_are_final = !channel_is_partial;
    memgc_pool_open(&process->producers->gate, &process->channel->pool, 0,
                    channel_is_partial ? PROCESS_FIRST_LANES : POOL_LANES);
    process->sending = true;
    current_rate = rate;
}

void memgc_process_detach(void)
{
    memgc_process.sending = false;
    current_rate = 0;
}

bool memgc_process_abandon(void)
{
    return atomic_exchange(&memgc_process.sending, false);
}

double memgc_process_rate(void)
{
    return is_paused ? 0 : current_rate;
}

void memgc_process_pause(bool paused)
{
    is_paused = paused;
}

void memgc_process_watch_rate(void (*changed)(void))
{
    add_callback(&rate_watchers, changed);
}

void memgc_process_notify_sources(void)
{
    run_callbacks(&rate_watchers);
}

void memgc_process_service_reader(void)
{
    if (process_is_sending())
        current_reader->service(monotonic_ns(), false);
}

void memgc_producer_watch_usage(void (*poll)(void))
{
    add_callback(&usage_watchers, poll);
}

void memgc_process_poll_usage(uint64_t now_ns)
{
    uint64_t due_ns = atomic_load_explicit(&usage_due_ns, memory_order_relaxed);
    if (now_ns < due_ns || !usage_watchers.slots[0] ||
        !atomic_compare_exchange_strong(&usage_due_ns, &due_ns, UINT64_MAX))
        return;
    uint64_t start_ns = monotonic_ns();
    PRODUCER_GUARD;
    run_callbacks(&usage_watchers);
    usage_due_ns = process_reader_time_ns(start_ns) + USAGE_PERIOD_NS +
                   (monotonic_ns() - start_ns) * USAGE_TIME_SHARE;
}

void memgc_producer_count_own(int64_t bytes)
{
    int64_t total = atomic_fetch_add(&own_bytes, bytes) + bytes;
    if (process_is_sending() && atomic_load(&memgc_process.producers->gate.pool))
        memgc_process.channel->own_bytes = total;
}

void memgc_producer_watch_forks(void (*forked)(void))
{
    add_callback(&fork_watchers, forked);
}

static void resume_child(void)
{
    KEEP_ERRNO;
    memgc_process_detach();
    thread_id = 0;
    if (memgc_process.producers) {
        /* Not every kernel or emulator wipes it, and other threads may have held lanes. */
        memset(&memgc_process.producers->gate, 0, sizeof(struct pool_gate));
        if (current_reader)
            current_reader->forked();
    }
    run_callbacks(&fork_watchers);
    memgc_process_notify_sources();
}

/* Ahead of the program's constructors, which may fork. */
__attribute__((constructor(101))) static void follow_forks(void)
{
    PRODUCER_GUARD;
    pthread_atfork(NULL, geometric_leave_child, resume_child);
}

/* A number above 0 that changes as long as the reader is at work. */
static uint64_t reader_progress(void)
{
    const struct channel *channel = memgc_process.channel;
    return 1 + channel->progress + memgc_pool_bytes_read(&channel->pool);
}

/* Samples are counted if they are dropped, and what they refer to is sent with the next. */
static bool may_be_dropped(enum message_kind kind)
{
    return kind == MESSAGE_ALLOCATION || kind == MESSAGE_MAPPING || kind == MESSAGE_MODULE ||
           kind == MESSAGE_LOCATION || kind == MESSAGE_THREAD || kind == MESSAGE_USAGE;
}

/* Waits as long as the reader makes progress, since a lost sample biases the profile. Once it has
 * stood still, nobody waits until it moves again.
 *
 * A death is never dropped, since it would read as a leak. A sample reserves far more than a death,
 * so thousands of those still fit. When one does not, the trace ends here. */
static void *wait_for_room(unsigned *lane, enum message_kind kind, size_t bytes)
{
    struct producers *producers = memgc_process.producers;
    uint64_t progress = 0, waited_ns = 0;

    /* The gate has no pool in a child that was made without the fork handlers, as by _Fork(). */
    while (process_is_sending() && atomic_load(&producers->gate.pool)) {
        const struct reader_calls *reader = current_reader;
        reader->service(monotonic_ns(), true);
        void *room = memgc_pool_reserve(&producers->gate, lane, bytes);
        if (room)
            return room;
        uint64_t earlier = progress;
        progress = reader_progress();
        if (progress != earlier)
            waited_ns = 0;
        if (progress == producers->stalled_at) {
            if (!may_be_dropped(kind) && memgc_process_abandon())
                memgc_process.channel->abandoned = ABANDONED_FOR_STALL;
            break;
        }
        if (waited_ns < (reader->stalled ? CHANNEL_STALL_NS : CHANNEL_PATIENCE_NS))
            back_off(&waited_ns);
        else if (atomic_exchange(&producers->stalled_at, progress) != progress && reader->stalled)
            reader->stalled();
    }
    return NULL;
}

void *memgc_draft_begin(struct draft *draft, enum message_kind kind, size_t bytes)
{
    if (!process_is_sending())
        return NULL;
    draft->lane = last_lane;
    struct pool_gate *gate = &memgc_process.producers->gate;
    struct message *message = memgc_pool_reserve(gate, &draft->lane, bytes);
    if (!message && open_other_lanes())
        message = memgc_pool_reserve(gate, &draft->lane, bytes);
    if (!message && !draft->in_handler)
        message = wait_for_room(&draft->lane, kind, bytes);
    if (!message)
        return NULL;

    if (!draft->in_handler)
        last_lane = draft->lane;
    if (thread_id == 0)
        thread_id = gettid();
    message->header.kind = kind;
    message->header.thread = thread_id;
    message->time_ns = process_reader_time_ns(monotonic_ns());
    return draft->message = message;
}

uint64_t memgc_draft_send(struct draft *draft, const void *end)
{
    struct pool_gate *gate = &memgc_process.producers->gate;
    uint64_t time_ns = draft->message->time_ns;
    bool urgent = draft->urgent || memgc_pool_is_filling(gate, draft->lane);
    uint64_t ticket = memgc_pool_commit(gate, draft->lane, (char *)end - (char *)draft->message);
    if (!draft->in_handler)
        current_reader->service(time_ns, urgent);
    return ticket;
}

void memgc_draft_cancel(struct draft *draft)
{
    memgc_pool_cancel(&memgc_process.producers->gate, draft->lane);
}

char *memgc_draft_text(char *out, const char *text, size_t size)
{
    size_t length = text ? strnlen(text, size - 1) : 0;
    if (length > 0)
        memcpy(out, text, length);
    out[length] = '\0';
    return out + length + 1;
}

bool memgc_draft_send_text(struct draft *draft, enum message_kind kind, uint64_t subject,
                           const char *text, size_t size)
{
    struct text_message *message = memgc_draft_begin(draft, kind, sizeof *message + size);
    if (!message)
        return false;
    message->subject = subject;
    memgc_draft_send(draft, size ? memgc_draft_text(message->text, text, size) : message->text);
    return true;
}
