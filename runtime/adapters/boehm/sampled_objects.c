/* libgc's lock guards the table, which keeps it whole across any fork that libgc survives. */
#include "runtime/adapters/boehm/sampled_objects.h"

#include "base/hash.h"
#include "base/word_table.h"
#include "runtime/adapters/boehm/libgc.h"
#include "runtime/producer/adapter.h"

#include <errno.h>

enum { FILTER_SIZE = 4096 };

/* A key is an address inverted, lest a stray copy of it pass for a pointer. */
static struct word_table tokens;

/* How many keys have each hash. It is read without the lock, which most calls of GC_free() then do
 * not take; whoever frees a block has seen all that was done when it was allocated. */
static _Atomic uint32_t filter[FILTER_SIZE];

static _Atomic uint32_t *filter_count(uint64_t key)
{
    return &filter[hash_word(key) % FILTER_SIZE];
}

static sink_token remove_entry(struct word_entry *entry)
{
    sink_token token = entry->value;
    --*filter_count(entry->key);
    word_table_remove(&tokens, entry);
    return token;
}

static void *add_locked(void *argument)
{
    const struct word_entry *block = argument;
    const struct sink *sink = memgc_record_sink();
    /* libgc may have freed a block at this address without a call that we see. */
    struct word_entry *stale = word_table_find(&tokens, block->key);
    if (stale)
        sink->release(remove_entry(stale));

    size_t capacity = tokens.capacity;
    if (word_table_put(&tokens, block->key, block->value))
        ++*filter_count(block->key);
    else
        sink->release(block->value); /* it would otherwise read as a leak */
    memgc_producer_count_own((tokens.capacity - capacity) * sizeof *block);
    return NULL;
}

static void *take_locked(void *argument)
{
    struct word_entry *block = argument;
    struct word_entry *entry = word_table_find(&tokens, block->key);
    if (entry)
        block->value = remove_entry(entry);
    return NULL;
}

void boehm_blocks_add(const void *block, sink_token token)
{
    int saved_errno = errno;
    libgc.GC_call_with_alloc_lock(add_locked, &(struct word_entry){~(uintptr_t)block, token});
    errno = saved_errno;
}

sink_token boehm_blocks_take(const void *block)
{
    struct word_entry entry = {.key = ~(uintptr_t)block};
    if (block && atomic_load_explicit(filter_count(entry.key), memory_order_relaxed) > 0)
        libgc.GC_call_with_alloc_lock(take_locked, &entry);
    return entry.value;
}

/* A page that held only dead blocks has been given up already, and has no marks to ask about. */
static bool is_dead(uint64_t key)
{
    const void *block = (const void *)~key;
    return libgc.GC_base(block) != block || !libgc.GC_is_marked(block);
}

void boehm_blocks_sweep(void)
{
    const struct sink *sink = memgc_record_sink();
    for (size_t i = 0; i < tokens.capacity; i++) {
        /* A removal may move a later entry here. */
        struct word_entry *entry = &tokens.entries[i];
        while (entry->key != 0 && is_dead(entry->key))
            sink->release(remove_entry(entry));
    }
}
