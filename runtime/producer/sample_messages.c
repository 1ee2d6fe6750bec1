/* Sends the messages that carry a stack: allocations, mappings and processor time. */
#include "runtime/producer/sink_calls.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/sized.h"
#include "runtime/producer/labels.h"
#include "runtime/producer/mapping_messages.h"
#include "runtime/producer/stack_writer.h"

#include <sys/prctl.h>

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

/* Asking costs a system call. A thread usually gets its name early, so that is when we ask
 * most: at its first sample, its second, its fourth and so on. A name goes out ahead of the
 * sample, so that a reader knows whose that is. */
static void check_thread_name(bool in_handler)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    if (thread.trace != memgc_process.trace) {
        thread.trace = memgc_process.trace;
        thread.samples = thread.name_hash = 0;
    }
    uint64_t earlier = thread.samples++;
    if ((thread.samples & earlier) != 0 && now_ns - thread.name_checked_ns < NAME_CHECK_NS)
        return;
    thread.name_checked_ns = now_ns;

    KEEP_ERRNO;
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    uint64_t hash = hash_bytes(name, sizeof name);
    if ((hash != thread.name_hash || now_ns - thread.name_sent_ns > NAME_REPEAT_NS) &&
        memgc_draft_send_text(&(struct draft){.in_handler = in_handler}, MESSAGE_THREAD, 0, name,
                              sizeof name)) {
        thread.name_hash = hash;
        thread.name_sent_ns = now_ns;
    }
}

static uint64_t send_sample(struct draft *draft, const char *type, size_t labels_bytes)
{
    struct sample_message *message = (struct sample_message *)draft->message;
    uint64_t now_ns = message->message.time_ns;
    bool is_mapping = message->message.header.kind == MESSAGE_MAPPING;
    char *labels = (char *)(message->places + message->fresh);
    message->labels_bytes = labels_bytes;
    if (labels_bytes > 0)
        memcpy(labels, memgc_labels.text, labels_bytes);
    uint64_t ticket =
        memgc_draft_send(draft, memgc_draft_text(labels + labels_bytes, type, MESSAGE_NAME_BYTES));
    /* An allocator that maps memory holds its locks. */
    if (!draft->in_handler && !is_mapping)
        memgc_process_poll_usage(now_ns);
    return ticket;
}

/* A child that was made without the fork handlers has its parent's channel, but no pool. */
static void count_dropped(uint64_t samples)
{
    if (process_is_sending() && atomic_load(&memgc_process.producers->gate.pool))
        memgc_process.channel->dropped_samples += samples;
}

static inline sink_token allocate(const struct sink_block *block, struct stack_source source)
{
    if (memgc_process_rate() == 0)
        return 0;
    check_thread_name(false);
    struct draft draft = {0};
    struct sample_message *message = memgc_stacks_begin(&draft, MESSAGE_ALLOCATION, &source);
    if (!message) {
        count_dropped(block->samples);
        return 0;
    }
    message->words = block->words;
    message->samples = block->samples;
    message->heap = block->heap;
    message->allocator = block->allocator;
    return send_sample(&draft, block->type, memgc_labels.bytes);
}

sink_token memgc_samples_allocate(const struct sink_block *block)
{
    static atomic_uint warned_in; /* a value of memgc_process.trace */
    if (block->size >= SIZED_THROUGH(struct sink_block, allocator))
        return allocate(block, (struct stack_source){.caller = block->caller});
    if (atomic_exchange(&warned_in, memgc_process.trace) != memgc_process.trace)
        memgc_producer_notice("the program is linked with libmemgc 0.1, so its objects are not "
                              "recorded: relink it with this release");
    return 0;
}

sink_token memgc_producer_allocate_at(const struct sink_block *block,
                                      const struct producer_stack *stack)
{
    return allocate(block, (struct stack_source){.described = stack});
}

void memgc_producer_sample_mapping(uintptr_t start, uint64_t samples, const char *type,
                                   const void *caller)
{
    check_thread_name(false);
    struct draft draft = {0};
    struct sample_message *message =
        memgc_stacks_begin(&draft, MESSAGE_MAPPING, &(struct stack_source){.caller = caller});
    if (!message) {
        count_dropped(samples);
        return;
    }
    message->start = start;
    message->samples = samples;
    message->heap = SINK_EXTERNAL;
    send_sample(&draft, type, memgc_labels.bytes);
}

void memgc_samples_cpu(const void *ucontext, uint64_t period_ns)
{
    if (!process_is_sending() || memgc_process_rate() == 0)
        return;
    check_thread_name(true);
    struct draft draft = {.in_handler = true};
    struct sample_message *message =
        memgc_stacks_begin(&draft, MESSAGE_CPU, &(struct stack_source){.ucontext = ucontext});
    if (!message) {
        memgc_process.channel->dropped_cpu_samples++;
        return;
    }
    message->cpu_ns = period_ns;
    message->in_collector = thread.collecting > 0;
    send_sample(&draft, NULL, 0);
}

void memgc_samples_collecting(bool inside)
{
    int depth = atomic_load_explicit(&thread.collecting, memory_order_relaxed) + (inside ? 1 : -1);
    atomic_store_explicit(&thread.collecting, depth > 0 ? depth : 0, memory_order_relaxed);
}
