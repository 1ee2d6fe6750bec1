#include "tests/profile/log.h"

#include <stdlib.h>

enum { MAX_FRAMES = 1000, MAX_BLOCKS = 1 << 22 };

struct block {
    atomic_bool in_callback;
    unsigned char last; /* callback */
};

/* Never used twice, so a callback that comes after a block's last is caught too. */
static struct block blocks[MAX_BLOCKS];
static atomic_size_t block_count;

static _Thread_local bool thread_in_callback;

static void require(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("%s", what);
}

static bool note(struct log *log, struct block *block, enum callback callback,
                 const struct memgc_allocation *allocation)
{
    require(!thread_in_callback, "a callback ran inside another");
    require(!atomic_exchange(&block->in_callback, true), "a block has two callbacks at once");
    if (callback == PROMOTE || callback == DEALLOC_MINOR)
        require(block->last == ALLOC_MINOR, "a young block's callback is out of order");
    if (callback == DEALLOC_MAJOR)
        require(block->last == ALLOC_MAJOR || block->last == PROMOTE, "a death is out of order");

    log->calls[callback]++;
    thread_in_callback = true;
    bool kept = !log->hook || log->hook(log, callback, allocation);
    thread_in_callback = false;
    block->last = kept ? callback : CALLBACKS;
    atomic_store(&block->in_callback, false);
    return kept;
}

static bool allocated(struct log *log, enum callback callback,
                      const struct memgc_allocation *allocation, void **data)
{
    size_t index = block_count++;
    require(index < MAX_BLOCKS && !*data, "too many blocks, or data that is not NULL at first");
    log->samples += allocation->samples;
    *data = &blocks[index];
    return note(log, *data, callback, allocation);
}

static bool alloc_minor(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                        void **data, void *log)
{
    require(mutator == self, "a callback got another thread's mutator");
    return allocated(log, ALLOC_MINOR, allocation, data);
}

static bool alloc_major(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                        void **data, void *log)
{
    require(mutator == self, "a callback got another thread's mutator");
    return allocated(log, ALLOC_MAJOR, allocation, data);
}

static bool promote(struct memgc_mutator *mutator, void **data, void *log)
{
    (void)mutator;
    return note(log, *data, PROMOTE, NULL);
}

static void dealloc_minor(struct memgc_mutator *mutator, void *data, void *log)
{
    (void)mutator;
    note(log, data, DEALLOC_MINOR, NULL);
}

static void dealloc_major(struct memgc_mutator *mutator, void *data, void *log)
{
    (void)mutator;
    note(log, data, DEALLOC_MAJOR, NULL);
}

struct memgc_tracker log_tracker(struct log *log, double rate)
{
    return (struct memgc_tracker){sizeof(struct memgc_tracker),
                                  rate,
                                  MAX_FRAMES,
                                  log,
                                  alloc_minor,
                                  alloc_major,
                                  promote,
                                  dealloc_minor,
                                  dealloc_major};
}

void log_start(struct log *log, double rate)
{
    struct memgc_tracker tracker = log_tracker(log, rate);
    ck_assert_int_eq(memgc_profile_start(self, &tracker, &log->profile), 0);
}

unsigned long log_calls(struct log *log)
{
    unsigned long total = 0;
    for (int i = 0; i < CALLBACKS; i++)
        total += log->calls[i];
    return total;
}

void assert_balanced(struct log *log)
{
    ck_assert_uint_gt(log_calls(log), 0);
    ck_assert_uint_eq(log->calls[ALLOC_MINOR], log->calls[PROMOTE] + log->calls[DEALLOC_MINOR]);
    ck_assert_uint_eq(log->calls[ALLOC_MAJOR] + log->calls[PROMOTE], log->calls[DEALLOC_MAJOR]);
}
