#include "runtime/source/live_samples.h"

#include "base/thread_local.h"

#include <errno.h>
#include <sys/mman.h>

/* A signal handler that calls free() must not wait for a lock that its own thread holds. */
static THREAD_LOCAL volatile bool holds_lock;

static atomic_bool keeps_room;

void live_samples_keep_room(void)
{
    keeps_room = true;
}

static void trim(struct live_shard *shard)
{
    if (!atomic_load_explicit(&keeps_room, memory_order_relaxed))
        word_table_trim(&shard->tokens);
}

static uint64_t key_of(const void *block)
{
    return (uintptr_t)block >> LIVE_KEY_ROTATION | (uintptr_t)block << (64 - LIVE_KEY_ROTATION);
}

static const void *block_of(uint64_t key)
{
    return (const void *)(key << LIVE_KEY_ROTATION | key >> (64 - LIVE_KEY_ROTATION));
}

/* A word of the filter belongs to one shard. Blocks aligned alike must still spread. */
static struct live_shard *shard_of(struct live_samples *table, const void *block)
{
    uint64_t spread = (uint32_t)(live_hash(block) / 64 * 0x9e3779b1);
    return &table->shards[spread >> (32 - table->options.shard_bits)];
}

struct locked_shard {
    struct live_samples *table;
    struct live_shard *shard;
    size_t capacity; /* when it was locked */
    int saved_errno;
};

static inline struct locked_shard lock(struct live_samples *table, struct live_shard *shard)
{
    holds_lock = true;
    pthread_mutex_lock(&shard->lock);
    shard->tokens.dense = true;
    return (struct locked_shard){table, shard, shard->tokens.capacity, errno};
}

static inline void unlock(struct locked_shard locked)
{
    const struct word_table *tokens = &locked.shard->tokens;
    if (tokens->capacity != locked.capacity && locked.table->options.count_own)
        locked.table->options.count_own((tokens->capacity - locked.capacity) *
                                        sizeof *tokens->entries);
    pthread_mutex_unlock(&locked.shard->lock);
    holds_lock = false;
    errno = locked.saved_errno;
}

static void adjust_filter(struct live_samples *table, const void *block, int change)
{
    uint32_t hash = live_hash(block);
    uint8_t *count = &table->counts[hash];
    if (*count == UINT8_MAX)
        return;
    *count += change;
    _Atomic uint64_t *word = &table->filter[hash / 64];
    uint64_t bit = UINT64_C(1) << hash % 64,
             bits = atomic_load_explicit(word, memory_order_relaxed);
    atomic_store_explicit(word, *count > 0 ? bits | bit : bits & ~bit, memory_order_relaxed);
}

void live_samples_start(struct live_samples *table, struct live_options options)
{
    int saved_errno = errno;
    table->options = options;
    madvise(table, offsetof(struct live_samples, options), MADV_WIPEONFORK);
    errno = saved_errno;
}

/* Bits that stay in the filter are only false alarms. */
void live_samples_after_fork(struct live_samples *table)
{
    for (size_t i = 0; i < 1u << table->options.shard_bits; i++)
        table->shards[i] = (struct live_shard){0};
}

sink_token live_samples_add(struct live_samples *table, const void *block, sink_token token)
{
    sink_token dead = token;
    if (token && !holds_lock) {
        struct locked_shard locked = lock(table, shard_of(table, block));
        struct word_entry *entry = word_table_claim(&locked.shard->tokens, key_of(block));
        if (entry) {
            dead = entry->value;
            entry->value = token;
            if (!dead)
                adjust_filter(table, block, +1);
        }
        unlock(locked);
    }
    live_samples_report_death(table, block, dead);
    return dead == token ? 0 : token;
}

sink_token live_samples_take(struct live_samples *table, const void *block)
{
    if (!block || holds_lock)
        return 0;
    struct locked_shard locked = lock(table, shard_of(table, block));
    struct word_entry *entry = word_table_find(&locked.shard->tokens, key_of(block));
    sink_token token = entry ? entry->value : 0;
    if (entry) {
        word_table_remove(&locked.shard->tokens, entry);
        trim(locked.shard);
        adjust_filter(table, block, -1);
    }
    unlock(locked);
    return token;
}

struct sweep {
    struct live_samples *table;
    bool (*is_dead)(const void *block, const void *context);
    const void *context;
};

static bool survives(struct word_entry *entry, void *argument)
{
    const struct sweep *sweep = argument;
    const void *block = block_of(entry->key);
    if (sweep->is_dead && !sweep->is_dead(block, sweep->context))
        return true;
    adjust_filter(sweep->table, block, -1);
    live_samples_report_death(sweep->table, block, entry->value);
    return false;
}

void live_samples_sweep(struct live_samples *table,
                        bool (*is_dead)(const void *block, const void *context),
                        const void *context)
{
    for (size_t i = 0; !holds_lock && i < 1u << table->options.shard_bits; i++) {
        struct locked_shard locked = lock(table, &table->shards[i]);
        /* Trimming first keeps the room that the next round of blocks will need. */
        trim(locked.shard);
        if (locked.shard->tokens.count > 0)
            word_table_filter(&locked.shard->tokens, survives,
                              &(struct sweep){table, is_dead, context});
        unlock(locked);
    }
}
