#include "runtime/gc/profile/requests.h"

#include "base/clock.h"
#include "base/pages.h"
#include "base/remote_interrupt.h"
#include "runtime/gc/profile/samplers.h"

#include <unistd.h>

/* If two safepoints were further apart than this, the next comes at once. Otherwise the words
 * between them are doubled. */
enum { POLL_INTERVAL_NS = 10 * 1000 * 1000, MIN_POLL_WORDS = 8 };

enum { MARK_BYTES = OS_CACHE_LINE_BYTES, MAX_SPARES = 4096 };

static bool expected;
/* The mappings of mutators that have gone. A command may still write to one that it found earlier,
 * so the address is reused only for another mutator. */
static char *_Atomic spares[MAX_SPARES];

void requests_expect(void)
{
    expected = true;
}

void requests_set_poll_words(struct mutator *self, bool recorded)
{
    if (!recorded) {
        self->poll_words = MUTATOR_MAX_POLL_WORDS;
        return;
    }
    uint64_t now_ns = monotonic_ns();
    bool slow = now_ns - self->observer->last_poll_ns > POLL_INTERVAL_NS;
    self->observer->last_poll_ns = now_ns;
    self->poll_words =
        slow ? 0 : min_size(2 * self->poll_words + MIN_POLL_WORDS, MUTATOR_MAX_POLL_WORDS);
}

static char *take_spare(void)
{
    char *start = NULL;
    for (size_t i = 0; i < MAX_SPARES && !start; i++)
        if (atomic_load_explicit(&spares[i], memory_order_relaxed))
            start = atomic_exchange(&spares[i], NULL);
    return start;
}

static bool keep_spare(char *start)
{
    for (size_t i = 0; i < MAX_SPARES; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(char *){NULL}, start))
            return true;
    return false;
}

struct mutator *observer_map_mutator(size_t bytes)
{
    if (!expected)
        return os_map(bytes);
    char *start = take_spare();
    if (!start && !(start = os_map(MARK_BYTES + bytes)))
        return NULL;
    /* The advice itself means nothing here. It keeps the page from merging with its neighbours. */
    madvise(start, (size_t)getpagesize(), MADV_RANDOM);
    *(struct interrupt_mark *)start = (struct interrupt_mark){
        .signature = interrupt_mark_signature((uintptr_t)start),
        .limit_offset = MARK_BYTES + offsetof(struct mutator, inline_part.limit_),
    };
    return (struct mutator *)(start + MARK_BYTES);
}

void observer_unmap_mutator(struct mutator *mutator, size_t bytes)
{
    if (!expected || !mutator) {
        os_unmap(mutator, bytes);
        return;
    }
    char *start = (char *)mutator - MARK_BYTES;
    size_t page_bytes = (size_t)getpagesize();
    bool wiped = mmap(start, MARK_BYTES + bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, PAGES_OFFSET) != MAP_FAILED;
    if (!wiped || !keep_spare(start))
        os_unmap(start + page_bytes, MARK_BYTES + bytes - page_bytes);
}
