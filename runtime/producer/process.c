#include "runtime/producer/process.h"

#include "base/geometric.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_WATCHERS = 8 }; /* of each kind; there are fewer sources */

/* How long a producer first sleeps when the pool is full, and how long before it asks whether
 * another process has lost patience with the reader already. */
#define FIRST_NAP_NS 200000
#define DOUBT_NS NS_PER_SECOND

#define OTHER_STACKS_BYTES ((POOL_LANES - PROCESS_FIRST_LANES) * sizeof(struct lane_stack))

/* An allocator may have to walk its free lists to report, so that is held to 0.5% of the time. */
#define USAGE_PERIOD_NS UINT64_C(200000000)
#define USAGE_TIME_SHARE 200

struct process memgc_process;
THREAD_LOCAL bool memgc_producer_inside;

static const struct outlet *_Atomic current_outlet;
static bool channel_is_partial;            /* only its first lanes are mapped */
static struct channel *_Atomic whole_view; /* a second mapping of a partial channel, or NULL */
static _Atomic double current_rate;
static atomic_bool is_paused;
static _Atomic int64_t own_bytes;
static _Atomic uint64_t usage_due_ns;

static THREAD_LOCAL uint32_t thread_id;
static THREAD_LOCAL unsigned last_lane;

/* Lists that only grow, and end at their first NULL. */
typedef void (*_Atomic callbacks[MAX_WATCHERS])(void);
static callbacks rate_watchers, usage_watchers, before_fork, in_parent, in_child;

static void add_callback(callbacks list, void (*callback)(void))
{
    for (size_t i = 0; i < MAX_WATCHERS && callback; i++) {
        void (*none)(void) = NULL;
        if (atomic_compare_exchange_strong(&list[i], &none, callback))
            return;
    }
}

static void run_callbacks(callbacks list)
{
    int saved_errno = errno;
    for (size_t i = 0; i < MAX_WATCHERS && list[i]; i++)
        list[i]();
    errno = saved_errno;
}

/* Sleeps the longer, the longer it has waited. Returns false once patience has run out. It adds up
 * its naps and reads no clock, since the whole process may be stopped for as long as its user
 * likes. */
static bool nap(uint64_t *waited_ns)
{
    int saved_errno = errno;
    uint64_t nap_ns = FIRST_NAP_NS + *waited_ns / 64;
    struct timespec span = timespec_of(nap_ns);
    uint32_t never_rung = 0;
    if (syscall(SYS_futex, &never_rung, FUTEX_WAIT_PRIVATE, 0, &span) != 0 && errno == EINTR)
        nap_ns = FIRST_NAP_NS; /* a signal has cut it short, by we do not know how much */
    errno = saved_errno;
    *waited_ns += nap_ns;
    return *waited_ns < CHANNEL_PATIENCE_NS;
}

/* Maps over `address`, unless that is NULL. A thread that is late for the last trace may be using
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
        if (!nap(&waited_ns))
            return false;
    return true;
}

/* Returns whether it has opened more lanes. Safe in a signal handler. */
static bool widen(void)
{
    struct producers *producers = memgc_process.producers;
    if (!atomic_load(&producers->gate.pool) || atomic_exchange(&producers->width_is_settled, true))
        return false;
    int saved_errno = errno;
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
    errno = saved_errno;
    return stacks;
}

void memgc_process_narrow(void)
{
    if (!memgc_process.producers)
        return;
    memgc_process.producers->width_is_settled = true;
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
    struct process *process = &memgc_process;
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
    struct process *process = &memgc_process;
    if (process->producers && !close_lanes(0))
        return -EBUSY;
    memgc_process_narrow();
    bool partial = descriptor >= 0;
    int error = map_producers(partial);
    if (error)
        return error;

    uint64_t tickets = process->channel ? process->channel->pool.tickets : 1;
    size_t bytes = partial ? offsetof(struct channel, pool.rings[PROCESS_FIRST_LANES])
                           : sizeof(struct channel);
    /* A whole channel does not fit where a partial one is, so that one is left behind. */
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

void memgc_process_attach(const struct outlet *outlet, uint64_t clock_offset_ns)
{
    struct process *process = &memgc_process;
    current_outlet = outlet;
    usage_due_ns = 0;
    process->trace++;
    process->clock_offset_ns = clock_offset_ns;
    process->channel->own_bytes = own_bytes;
    process->producers->width_is_settled = !channel_is_partial;
    memgc_pool_open(&process->producers->gate, &process->channel->pool, 0,
                    channel_is_partial ? PROCESS_FIRST_LANES : POOL_LANES);
    process->sending = true;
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

void memgc_process_set_rate(double rate)
{
    current_rate = rate;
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
    add_callback(rate_watchers, changed);
}

void memgc_process_alert(void)
{
    run_callbacks(rate_watchers);
}

void memgc_process_tend(void)
{
    if (process_is_sending())
        current_outlet->tend(monotonic_ns(), false);
}

void memgc_producer_watch_usage(void (*report)(void))
{
    add_callback(usage_watchers, report);
}

void memgc_process_poll_usage(uint64_t now_ns)
{
    uint64_t due_ns = atomic_load_explicit(&usage_due_ns, memory_order_relaxed);
    if (now_ns < due_ns || !atomic_compare_exchange_strong(&usage_due_ns, &due_ns, UINT64_MAX))
        return;
    uint64_t start_ns = monotonic_ns();
    bool entered = producer_enter();
    run_callbacks(usage_watchers);
    if (entered)
        producer_leave();
    usage_due_ns = process_reader_time_ns(start_ns) + USAGE_PERIOD_NS +
                   (monotonic_ns() - start_ns) * USAGE_TIME_SHARE;
}

void memgc_producer_count_own(int64_t bytes)
{
    int64_t total = atomic_fetch_add(&own_bytes, bytes) + bytes;
    if (process_is_sending() && atomic_load(&memgc_process.producers->gate.pool))
        memgc_process.channel->own_bytes = total;
}

void memgc_producer_watch_forks(const struct producer_fork_hooks *hooks)
{
    add_callback(before_fork, hooks->prepare);
    add_callback(in_parent, hooks->parent);
    add_callback(in_child, hooks->child);
}

static void prepare_fork(void)
{
    run_callbacks(before_fork);
}

static void resume_parent(void)
{
    geometric_leave_child();
    run_callbacks(in_parent);
}

static void resume_child(void)
{
    int saved_errno = errno;
    memgc_process_detach();
    thread_id = 0;
    if (memgc_process.producers) {
        /* Not every kernel or emulator wipes it, and other threads may have held lanes. */
        memset(&memgc_process.producers->gate, 0, sizeof(struct pool_gate));
        if (current_outlet)
            current_outlet->forked();
    }
    run_callbacks(in_child);
    memgc_process_alert();
    errno = saved_errno;
}

/* Ahead of the program's constructors, which may fork. */
__attribute__((constructor(101))) static void follow_forks(void)
{
    bool entered = producer_enter();
    pthread_atfork(prepare_fork, resume_parent, resume_child);
    if (entered)
        producer_leave();
}

/* A message is never dropped: a lost sample would bias the profile, and a lost death would read as
 * a leak. If the reader stands still for too long, the trace ends here instead. */
static void *wait_for_room(unsigned *lane, size_t bytes)
{
    struct channel *channel = memgc_process.channel;
    struct pool_gate *gate = &memgc_process.producers->gate;
    uint64_t tickets = 0, waited_ns = 0;

    /* The gate has no pool in a child that was made without the fork handlers, as by _Fork(). */
    while (process_is_sending() && atomic_load(&gate->pool)) {
        current_outlet->tend(monotonic_ns(), true);
        void *room = memgc_pool_reserve(gate, lane, bytes);
        if (room)
            return room;
        if (tickets != channel->pool.tickets) {
            tickets = channel->pool.tickets;
            waited_ns = 0;
        }
        bool gives_up = !nap(&waited_ns);
        if (waited_ns >= DOUBT_NS && current_outlet->stalled)
            gives_up = current_outlet->stalled(gives_up);
        if (gives_up && memgc_process_abandon())
            channel->abandoned = true;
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
    if (!message && widen())
        message = memgc_pool_reserve(gate, &draft->lane, bytes);
    if (!message && !draft->in_handler)
        message = wait_for_room(&draft->lane, bytes);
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
        current_outlet->tend(time_ns, urgent);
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
