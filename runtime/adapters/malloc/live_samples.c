/* A hash table with linear probing, in shards that each have a lock.
 *
 * A shard is between a quarter and three quarters full, unless it is as small as it gets, so a
 * sample costs at most 64 bytes. Its lock also covers its part of the filter, and is a leaf: under
 * it there are only system calls.
 */
#include "runtime/adapters/malloc/live_samples.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/producer/adapter.h"

enum {
    SHARD_BITS = 6,
    MIN_SLOTS = 256, /* a page */
};

/* What the kernel wipes must have its pages to itself. */
#ifdef __x86_64__
enum { LARGEST_PAGE_BYTES = 4 << 10 };
#else
enum { LARGEST_PAGE_BYTES = 64 << 10 };
#endif

struct slot {
    const void *block; /* NULL if the slot is empty */
    sink_token token;
};

/* Valid as all zeros, which glibc's mutex is. */
struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

_Alignas(LARGEST_PAGE_BYTES) _Atomic uint64_t
    blocks_filter[roundup(BLOCKS_HASHES / 8, LARGEST_PAGE_BYTES) / 8];

static struct {
    /* How many live samples have each hash. A count that reaches its maximum stays there. */
    _Alignas(LARGEST_PAGE_BYTES) uint8_t counts[BLOCKS_HASHES];
    struct shard shards[1 << SHARD_BITS];
} table;

/* Signal handlers must not call free(), but some do and get away with it. */
static THREAD_LOCAL volatile bool holds_lock;

void blocks_start(void)
{
    int saved_errno = errno;
    madvise((void *)blocks_filter, sizeof blocks_filter, MADV_WIPEONFORK);
    madvise(&table, sizeof table, MADV_WIPEONFORK);
    errno = saved_errno;
}

static struct shard *lock_shard(const void *block)
{
    if (holds_lock)
        return NULL;
    holds_lock = true;
    /* A word of the filter belongs to one shard. Blocks aligned alike must still spread. */
    struct shard *shard = &table.shards[blocks_hash(block) / 64 * 0x9e3779b1 >> (32 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static void unlock_shard(struct shard *shard)
{
    pthread_mutex_unlock(&shard->lock);
    holds_lock = false;
}

static void adjust_filter(const void *block, int change)
{
    uint32_t hash = blocks_hash(block);
    uint8_t *count = &table.counts[hash];
    if (*count == UINT8_MAX)
        return;
    *count += change;
    _Atomic uint64_t *word = &blocks_filter[hash / 64];
    uint64_t bit = UINT64_C(1) << hash % 64,
             bits = atomic_load_explicit(word, memory_order_relaxed);
    atomic_store_explicit(word, *count > 0 ? bits | bit : bits & ~bit, memory_order_relaxed);
}

/* At rate 1 the table is far larger than the caches, so close neighbours get neighbouring slots. */
static size_t home_of(const struct shard *shard, const void *block)
{
    uintptr_t address = (uintptr_t)block;
    size_t start = address / 512 * UINT64_C(0xd6e8feb86659fd93) >> 32;
    return (start + address % 512 / 64) & (shard->capacity - 1);
}

/* The block's slot, or the empty one where it would go. */
static struct slot *find(const struct shard *shard, const void *block)
{
    size_t index = home_of(shard, block);
    while (shard->slots[index].block && shard->slots[index].block != block)
        index = (index + 1) & (shard->capacity - 1);
    return &shard->slots[index];
}

/* The system calls are made directly, since tcmalloc hooks mmap(). */
static bool resize(struct shard *shard, size_t capacity)
{
    int saved_errno = errno;
    size_t bytes = capacity * sizeof(struct slot);
    struct slot *slots = (void *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);
    if (slots != MAP_FAILED) {
        madvise(slots, bytes, MADV_WIPEONFORK);
        struct slot *old = shard->slots;
        size_t old_capacity = shard->capacity, old_bytes = old_capacity * sizeof *old;
        shard->slots = slots;
        shard->capacity = capacity;
        for (size_t i = 0; i < old_capacity; i++)
            if (old[i].block)
                *find(shard, old[i].block) = old[i];
        if (old)
            syscall(SYS_munmap, old, old_bytes);
        memgc_producer_count_own((int64_t)bytes - (int64_t)old_bytes);
    }
    errno = saved_errno;
    return slots != MAP_FAILED;
}

sink_token blocks_add(const void *block, sink_token token)
{
    struct shard *shard = lock_shard(block);
    if (!shard)
        return token;
    sink_token displaced = token;
    if (shard->count < shard->capacity / 4 * 3 ||
        resize(shard, shard->capacity ? shard->capacity * 2 : MIN_SLOTS)) {
        struct slot *slot = find(shard, block);
        displaced = slot->token;
        if (!slot->block) {
            shard->count++;
            adjust_filter(block, +1);
        }
        *slot = (struct slot){block, token};
    }
    unlock_shard(shard);
    return displaced;
}

/* Moves later entries back over the hole, so that no search ends early. */
static void vacate(struct shard *shard, size_t hole)
{
    size_t mask = shard->capacity - 1;
    for (size_t i = (hole + 1) & mask; shard->slots[i].block; i = (i + 1) & mask) {
        if (((i - home_of(shard, shard->slots[i].block)) & mask) >= ((i - hole) & mask)) {
            shard->slots[hole] = shard->slots[i];
            hole = i;
        }
    }
    shard->slots[hole] = (struct slot){0};
}

sink_token blocks_remove(const void *block)
{
    struct shard *shard = block ? lock_shard(block) : NULL;
    if (!shard)
        return 0;
    struct slot *slot = shard->count > 0 ? find(shard, block) : NULL;
    sink_token token = slot ? slot->token : 0;
    if (token) {
        vacate(shard, slot - shard->slots);
        adjust_filter(block, -1);
        if (--shard->count < shard->capacity / 4 && shard->capacity > MIN_SLOTS)
            resize(shard, shard->capacity / 2);
    }
    unlock_shard(shard);
    return token;
}
