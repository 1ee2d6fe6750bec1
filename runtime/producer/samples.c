#include "runtime/producer/samples.h"

#include "base/hash.h"
#include "runtime/producer/labels.h"
#include "runtime/producer/modules.h"
#include "runtime/unwind/unwind.h"

#include <assert.h>
#include <errno.h>
#include <sys/prctl.h>

static_assert(SAMPLE_BYTES <= +POOL_MESSAGE_BYTES, "the deepest sample can be reserved");

enum { THREAD_NAME_BYTES = 16 };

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
        memgc_draft_send_text(&(struct draft){.in_handler = in_handler}, MESSAGE_THREAD, 0, name,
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
        return memgc_unwind_from_signal(source->ucontext, places, PRODUCER_MAX_DEPTH, cut);
    return memgc_unwind_from_caller(source->caller, places, PRODUCER_MAX_DEPTH, cut);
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

sink_token memgc_samples_send(struct draft *draft, const struct sink_block *block)
{
    struct sample_message *message = (struct sample_message *)draft->message;
    message->words = block->words;
    message->samples = block->samples;
    message->heap = block->heap;
    return send_sample(draft, block->type, memgc_labels.bytes);
}

sink_token memgc_samples_allocate(const struct sink_block *block)
{
    struct draft draft = {0};
    if (memgc_process_rate() == 0 ||
        !begin_sample(&draft, MESSAGE_ALLOCATION, &(struct stack_source){.caller = block->caller}))
        return 0;
    return memgc_samples_send(&draft, block);
}

void memgc_samples_cpu(const void *ucontext, uint64_t period_ns)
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

void memgc_samples_collecting(bool inside)
{
    int depth = atomic_load_explicit(&thread.collecting, memory_order_relaxed) + (inside ? 1 : -1);
    atomic_store_explicit(&thread.collecting, depth > 0 ? depth : 0, memory_order_relaxed);
}
