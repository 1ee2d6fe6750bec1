/* Samples the blocks of a program's own allocators.
 *
 * A table maps the address of each sampled block to its token. Nearly every block that is freed is
 * not in it, and a filter says so without the lock. The allocator may be the program's malloc(), so
 * calls from inside the recorder are passed over.
 */
#include <memgc/record.h>

#include "base/geometric.h"
#include "base/hash.h"
#include "base/word_table.h"
#include "runtime/host/host.h"
#include "runtime/producer/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum { FILTER_SLOTS = 1 << 16, WORD_BYTES = 8 };

static THREAD_LOCAL struct geometric sampler;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct word_table tokens;
/* How many of the table's addresses have each hash. Written under the lock. A thread that frees a
 * block has been handed it after it was counted, so the program's own ordering is enough. */
static _Atomic uint32_t filter[FILTER_SLOTS];

static _Atomic uint32_t *filter_slot(uintptr_t address)
{
    return &filter[hash_word(address) % FILTER_SLOTS];
}

static void forget(const struct sink *sink, struct word_entry *entry)
{
    sink->release(entry->value);
    --*filter_slot(entry->key);
    word_table_remove(&tokens, entry);
}

static void remember(const struct sink *sink, uintptr_t address, sink_token token)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct word_entry *unfreed = word_table_find(&tokens, address);
    if (unfreed)
        forget(sink, unfreed);
    if (word_table_put(&tokens, address, token))
        ++*filter_slot(address);
    else
        sink->release(token); /* a block whose end cannot be seen would read as a leak */
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

__attribute__((noinline)) void memgc_record_alloc(const void *block, size_t bytes, const char *type)
{
    const struct sink *sink = memgc_host_in_use()->sink;
    double rate = sink->rate();
    if (rate == 0 || !block || memgc_producer_inside)
        return;
    if (rate != sampler.rate)
        geometric_start(&sampler, rate, geometric_seed());

    uint64_t words = bytes > 0 ? (bytes - 1) / WORD_BYTES + 1 : 1;
    uint64_t samples = geometric_take(&sampler, words);
    if (samples == 0)
        return;
    sink_token token = sink->allocate(&(struct sink_block){
        .size = sizeof(struct sink_block),
        .words = words,
        .samples = samples,
        .heap = SINK_EXTERNAL,
        .type = type,
        .caller = __builtin_return_address(0),
    });
    if (token)
        remember(sink, (uintptr_t)block, token);
}

void memgc_record_free(const void *block)
{
    if (atomic_load_explicit(filter_slot((uintptr_t)block), memory_order_relaxed) == 0 ||
        memgc_producer_inside)
        return;
    pthread_mutex_lock(&lock);
    struct word_entry *entry = word_table_find(&tokens, (uintptr_t)block);
    if (entry)
        forget(memgc_host_in_use()->sink, entry);
    pthread_mutex_unlock(&lock);
}

void memgc_record_free_range(const void *start, size_t bytes)
{
    const struct sink *sink = memgc_host_in_use()->sink;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    word_table_trim(&tokens);
    errno = saved_errno;
    for (size_t i = 0; i < tokens.capacity && tokens.count > 0; i++) {
        /* A removal may move a later entry here. */
        struct word_entry *entry = &tokens.entries[i];
        while (entry->key != 0 && entry->key - (uintptr_t)start < bytes)
            forget(sink, entry);
    }
    pthread_mutex_unlock(&lock);
}

/* The parent's tokens mean nothing here, and another thread may have been changing the table. */
static void start_afresh(void)
{
    if (process_recover_lock(&lock))
        word_table_clear(&tokens);
    tokens = (struct word_table){0};
    for (size_t i = 0; i < FILTER_SLOTS; i++)
        if (filter[i] != 0)
            filter[i] = 0;
    sampler.rate = 0;
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}
