#include "runtime/record/events.h"

#include "runtime/record/labels.h"
#include "runtime/record/modules.h"
#include "runtime/record/process.h"
#include "runtime/record/table.h"
#include "runtime/unwind/unwind.h"

#include <assert.h>
#include <errno.h>
#include <sys/prctl.h>

enum {
    THREAD_NAME_BYTES = 16,
    NOTICE_BYTES = 1024,
    SAMPLE_BYTES = sizeof(struct sample_message) + RECORDER_MAX_DEPTH * sizeof(uint64_t) +
                   MESSAGE_LABELS_BYTES + MESSAGE_NAME_BYTES,
    LOCATION_BYTES =
        sizeof(struct location_message) + 2 * RECORDER_MAX_INLINED * MESSAGE_NAME_BYTES,
};
static_assert(SAMPLE_BYTES <= +POOL_MESSAGE_BYTES && LOCATION_BYTES <= +POOL_MESSAGE_BYTES,
              "every message can be reserved");

/* A name is sent again now and then, because the flight recorder forgets idle threads. */
#define NAME_CHECK_NS UINT64_C(100000000)
#define NAME_REPEAT_NS UINT64_C(10000000000)

static THREAD_LOCAL struct {
    atomic_int collecting; /* a count; this thread's signal handler reads it */

    unsigned trace; /* the one to which the next four belong */
    uint64_t samples;
    uint64_t name_checked_ns;
    uint64_t name_sent_ns;
    uint64_t name_hash;
} thread;

/* Those that this process has made itself. */
static _Atomic uint64_t own_path_requests;

/* With `size` 0 the message has no text. */
static bool send_text(struct draft *draft, enum message_kind kind, uint64_t subject,
                      const char *text, size_t size)
{
    struct text_message *message = memgc_draft_begin(draft, kind, sizeof *message + size);
    if (!message)
        return false;
    message->subject = subject;
    memgc_draft_send(draft, size ? memgc_draft_text(message->text, text, size) : message->text);
    return true;
}

static void send_subject(enum message_kind kind, uint64_t subject)
{
    send_text(&(struct draft){0}, kind, subject, NULL, 0);
}

/* Asking costs a system call. A thread is mostly named when it is young, so that is when we ask
 * most: at its first sample, its second, its fourth and so on. */
static void check_thread_name(uint64_t now_ns, bool in_handler)
{
    if (thread.trace != memgc_process.trace) {
        thread.trace = memgc_process.trace;
        thread.samples = thread.name_hash = 0;
    }
    uint64_t earlier = thread.samples++;
    if ((thread.samples & earlier) != 0 && now_ns - thread.name_checked_ns < NAME_CHECK_NS)
        return;
    thread.name_checked_ns = now_ns;

    int saved_errno = errno;
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    errno = saved_errno;
    uint64_t hash = hash_bytes(name, sizeof name);
    if ((hash != thread.name_hash || now_ns - thread.name_sent_ns > NAME_REPEAT_NS) &&
        send_text(&(struct draft){.in_handler = in_handler}, MESSAGE_THREAD, 0, name,
                  sizeof name)) {
        thread.name_hash = hash;
        thread.name_sent_ns = now_ns;
    }
}

/* Where a native stack comes from: exactly one of these is set. */
struct stack_source {
    const void *caller;
    const void *ucontext;
};

static size_t capture(const struct stack_source *source, uintptr_t *places, bool *cut)
{
    if (source->ucontext)
        return memgc_unwind_from_signal(source->ucontext, places, RECORDER_MAX_DEPTH, cut);
    return memgc_unwind_from_caller(source->caller, places, RECORDER_MAX_DEPTH, cut);
}

/* Writes the part of the captured stack that differs from the lane's last. */
static void write_difference(struct sample_message *message, struct lane_stack *stack, size_t depth)
{
    size_t shorter = depth < stack->depth ? depth : stack->depth;
    size_t kept = 0;
    while (kept < shorter && stack->last[kept] == stack->scratch[depth - 1 - kept])
        kept++;
    for (size_t i = kept; i < depth; i++)
        message->places[i - kept] = stack->last[i] = stack->scratch[depth - 1 - i];
    message->kept = kept;
    message->fresh = depth - kept;
    stack->depth = depth;
}

/* Begins a message and fills in its stack; it must then be sent. The stack is captured into the
 * lane's own memory, since the thread's stack may have little room. */
static struct sample_message *begin_sample(struct draft *draft, enum message_kind kind,
                                           const struct stack_source *source)
{
    for (;;) {
        struct sample_message *message = memgc_draft_begin(draft, kind, SAMPLE_BYTES);
        if (!message)
            return NULL;
        struct lane_stack *stack = &memgc_process.producers->stacks[draft->lane];
        bool cut;
        size_t depth = capture(source, stack->scratch, &cut);
        uintptr_t stranger = memgc_modules_place(stack->scratch, depth);
        if (!stranger) {
            message->cut = cut;
            write_difference(message, stack, depth);
            return message;
        }
        /* Nobody holds one lane and waits for another. */
        memgc_draft_cancel(draft);
        if (!memgc_modules_announce(stranger, draft->in_handler))
            return NULL;
    }
}

static uint64_t send_sample(struct draft *draft, const char *type, size_t labels_bytes)
{
    struct sample_message *message = (struct sample_message *)draft->message;
    uint64_t now_ns = message->message.time_ns;
    char *labels = (char *)(message->places + message->fresh);
    message->labels_bytes = labels_bytes;
    if (labels_bytes > 0)
        memcpy(labels, memgc_labels.text, labels_bytes);
    uint64_t ticket =
        memgc_draft_send(draft, memgc_draft_text(labels + labels_bytes, type, MESSAGE_NAME_BYTES));
    check_thread_name(now_ns, draft->in_handler);
    if (!draft->in_handler)
        memgc_process_poll_usage(now_ns);
    return ticket;
}

static sink_token send_allocation(struct draft *draft, const struct sink_block *block)
{
    struct sample_message *message = (struct sample_message *)draft->message;
    message->words = block->words;
    message->samples = block->samples;
    message->heap = block->heap;
    return send_sample(draft, block->type, memgc_labels.bytes);
}

static sink_token allocate(const struct sink_block *block)
{
    struct draft draft = {0};
    if (memgc_process_rate() == 0 ||
        !begin_sample(&draft, MESSAGE_ALLOCATION, &(struct stack_source){.caller = block->caller}))
        return 0;
    return send_allocation(&draft, block);
}

void memgc_events_cpu_sample(const void *ucontext, uint64_t period_ns)
{
    if (!process_is_sending() || memgc_process_rate() == 0)
        return;
    struct draft draft = {.in_handler = true};
    struct sample_message *message =
        begin_sample(&draft, MESSAGE_CPU, &(struct stack_source){.ucontext = ucontext});
    if (!message) {
        memgc_process.channel->dropped_cpu_samples++;
        return;
    }
    message->samples = period_ns;
    message->heap = thread.collecting > 0;
    send_sample(&draft, NULL, 0);
}

static bool send_location(uint64_t key, const struct recorder_location *location)
{
    uintptr_t place = (uintptr_t)location->address;
    if (location->count == 0 && memgc_modules_place(&place, 1) &&
        (!memgc_modules_announce(place, false) || memgc_modules_place(&place, 1)))
        return false;

    struct draft draft = {0};
    struct location_message *message = memgc_draft_begin(&draft, MESSAGE_LOCATION, LOCATION_BYTES);
    if (!message)
        return false;
    message->key = key;
    message->place = place;
    message->count = location->count;
    char *end = message->names;
    for (size_t i = 0; i < location->count; i++) {
        const struct recorder_frame *frame = &location->frames[i];
        message->frames[i].line = frame->line;
        message->frames[i].first_column = frame->first_column;
        message->frames[i].last_column = frame->last_column;
        end = memgc_draft_text(end, frame->function, MESSAGE_NAME_BYTES);
        end = memgc_draft_text(end, frame->file, MESSAGE_NAME_BYTES);
    }
    memgc_draft_send(&draft, end);
    return true;
}

/* The cache has two entries for a key, so that two keys of one hot stack seldom evict each other.
 * A key that is described twice costs only time. */
static _Atomic uint64_t *known_pair(uintptr_t key)
{
    return &memgc_process.producers->known_keys[hash_word(key) % (PROCESS_KNOWN_KEYS / 2) * 2];
}

static inline bool is_known(uintptr_t key)
{
    _Atomic uint64_t *pair = known_pair(key);
    return pair[0] == (key | PLACE_KEY) || pair[1] == (key | PLACE_KEY);
}

static void describe(const struct recorder_stack *stack, uintptr_t key)
{
    struct recorder_location location = {0};
    stack->describe(key, &location);
    _Atomic uint64_t *pair = known_pair(key);
    if (send_location(key | PLACE_KEY, &location))
        pair[1] = atomic_exchange(&pair[0], key | PLACE_KEY);
}

/* The same as write_difference(), straight from an adapter's keys. Those that the lane's last stack
 * shares were described for that one. If `check` finds another that has not been, nothing changes,
 * and the result is the number of keys that are not shared; else it is 0. */
static size_t write_given(struct sample_message *message, struct lane_stack *last,
                          const uintptr_t *keys, size_t depth, bool check)
{
    size_t shorter = depth < last->depth ? depth : last->depth;
    size_t kept = 0;
    while (kept < shorter && last->last[kept] == (keys[depth - 1 - kept] | PLACE_KEY))
        kept++;
    size_t fresh = depth - kept;
    for (size_t i = 0; check && i < fresh; i++)
        if (!is_known(keys[i]))
            return fresh;
    for (size_t i = 0; i < fresh; i++)
        message->places[i] = last->last[kept + i] = keys[fresh - 1 - i] | PLACE_KEY;
    message->kept = kept;
    message->fresh = fresh;
    last->depth = depth;
    return 0;
}

sink_token memgc_recorder_allocate_at(const struct sink_block *block,
                                      const struct recorder_stack *stack)
{
    if (!process_is_sending() || memgc_process_rate() == 0)
        return 0;
    size_t depth = stack->depth < RECORDER_MAX_DEPTH ? stack->depth : RECORDER_MAX_DEPTH;
    for (bool check = true;; check = false) {
        struct draft draft = {0};
        struct sample_message *message =
            memgc_draft_begin(&draft, MESSAGE_ALLOCATION, SAMPLE_BYTES);
        if (!message)
            return 0;
        struct lane_stack *last = &memgc_process.producers->stacks[draft.lane];
        size_t fresh = write_given(message, last, stack->keys, depth, check);
        if (fresh == 0) {
            message->cut = stack->cut || depth < stack->depth;
            return send_allocation(&draft, block);
        }
        memgc_draft_cancel(&draft);
        for (size_t i = 0; i < fresh; i++)
            if (!is_known(stack->keys[i]))
                describe(stack, stack->keys[i]);
    }
}

void memgc_recorder_notice(const char *text)
{
    send_text(&(struct draft){0}, MESSAGE_NOTICE, 0, text, NOTICE_BYTES);
}

static void promote(sink_token token)
{
    if (token)
        send_subject(MESSAGE_PROMOTION, token);
}

static void release(sink_token token)
{
    if (token)
        send_subject(MESSAGE_RELEASE, token);
}

static void collecting(bool inside)
{
    int depth = atomic_load_explicit(&thread.collecting, memory_order_relaxed) + (inside ? 1 : -1);
    atomic_store_explicit(&thread.collecting, depth > 0 ? depth : 0, memory_order_relaxed);
}

static void report_pause(const struct sink_pause *pause)
{
    struct draft draft = {0};
    struct pause_message *message =
        memgc_draft_begin(&draft, MESSAGE_PAUSE, sizeof *message + MESSAGE_NAME_BYTES);
    if (!message)
        return;
    message->start_ns = pause->start_ns;
    message->duration_ns = pause->duration_ns;
    message->promoted_words = pause->promoted_words;
    message->kind = pause->kind;
    memgc_draft_send(&draft, memgc_draft_text(message->cause, pause->cause, MESSAGE_NAME_BYTES));
}

static void report_usage(const struct sink_usage *usage)
{
    struct draft draft = {0};
    struct usage_message *message = memgc_draft_begin(&draft, MESSAGE_USAGE, sizeof *message);
    if (!message)
        return;
    message->owner = (uintptr_t)usage->owner;
    message->held_bytes = usage->held_bytes;
    message->free_bytes = usage->free_bytes;
    memgc_draft_send(&draft, message + 1);
}

static uint64_t path_requests(void)
{
    /* A process that records itself has no other time to look for requests. */
    memgc_process_tend();
    return own_path_requests + (memgc_process.trace ? memgc_process.channel->path_requests : 0);
}

int memgc_events_request_paths(void)
{
    if (!process_is_sending())
        return -ENOTCONN;
    own_path_requests++;
    memgc_process_alert();
    return 0;
}

static void begin_paths(const void *owner)
{
    send_subject(MESSAGE_PATHS_BEGIN, (uintptr_t)owner);
}

static void report_path(sink_token token, const char *path)
{
    if (path)
        send_text(&(struct draft){0}, MESSAGE_PATH, token, path, SINK_PATH_BYTES);
    else
        send_subject(MESSAGE_UNREACHABLE, token);
}

static void end_paths(const void *owner)
{
    send_subject(MESSAGE_PATHS_END, (uintptr_t)owner);
}

const struct sink memgc_events_sink = {
    .size = sizeof(struct sink),
    .rate = memgc_process_rate,
    .watch_rate = memgc_process_watch_rate,
    .allocate = allocate,
    .promote = promote,
    .release = release,
    .collecting = collecting,
    .pause = report_pause,
    .usage = report_usage,
    .path_requests = path_requests,
    .paths_begin = begin_paths,
    .path = report_path,
    .paths_end = end_paths,
};
