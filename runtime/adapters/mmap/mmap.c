/* Stands in for mmap(), mremap() and munmap(). The encoder keeps the ranges, so there is no table
 * here and no lock. libc's own mappings, such as malloc's, the threads' stacks and modules, never
 * come here.
 *
 * Another adapter keeps its runtime's arenas out with owns_mmap_call(), or by having them mapped
 * inside the producer's guard.
 */
#include "base/pages.h"
#include "runtime/adapters/adapter.h"
#include "runtime/loader/entries.h"
#include "runtime/producer/mapping_messages.h"
#include "runtime/source/source.h"

#include <stdarg.h>
#include <unistd.h>

static atomic_bool started;
static struct source source;
static THREAD_LOCAL struct geometric sampler;

static void restart_in_child(void)
{
    if (!started)
        return;
    source_reseed(&source);
    source_restart(&sampler);
}

/* The sink's rate. Asking for the sink also joins `memgc record`, if no constructor has yet. */
static double recorded_rate(void)
{
    double rate = memgc_record_sink()->rate();
    if (rate > 0 && !started && !atomic_exchange(&started, true))
        source_reseed(&source);
    return rate;
}

static struct address_range pages_of(const void *start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    return range_at((uintptr_t)start, (bytes + page_bytes - 1) & -page_bytes);
}

/* A mapping is sampled as a block is. Its range must have been reported. */
static void sample(struct address_range range, const char *type, const void *caller)
{
    source_follow(&source, &sampler, recorded_rate());
    uint64_t samples = geometric_take(&sampler, source_words(range_bytes(range)));
    if (samples > 0)
        memgc_producer_sample_mapping(range.start, samples, type, caller);
}

static const char *type_of(int flags)
{
    if (flags & MAP_ANONYMOUS)
        return flags & MAP_SHARED ? "shared" : "private";
    return flags & MAP_SHARED ? "shared file" : "private file";
}

static void *map(void *address, size_t bytes, int access, int flags, int descriptor, off_t offset,
                 const void *caller)
{
    void *start = REAL(mmap)(address, bytes, access, flags, descriptor, offset);
    if (start == MAP_FAILED || !producer_enter())
        return start;
    KEEP_ERRNO;
    struct address_range range = pages_of(start, bytes);
    bool is_memgcs = (flags & MAP_ANONYMOUS) && offset == PAGES_OFFSET;
    if (!is_memgcs && !ADAPTERS_ANY(owns_mmap_call, caller) && recorded_rate() > 0) {
        memgc_producer_map(range);
        sample(range, type_of(flags), caller);
    } else if (flags & MAP_FIXED) {
        memgc_producer_unmap(range);
    }
    producer_leave();
    return start;
}

EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return map(addr, len, prot, flags, fd, offset, CALLER);
}

EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    return map(addr, len, prot, flags, fd, offset, CALLER);
}

/* The range is reported first, because another thread can be given it at once. So the arguments
 * that the kernel would refuse are told apart here. */
EXPORT int munmap(void *addr, size_t len)
{
    const uintptr_t address_limit = UINT64_C(1) << 56;
    struct address_range range = pages_of(addr, len);
    if (range.start % (size_t)getpagesize() == 0 && range.start < address_limit &&
        range_bytes(range) < address_limit)
        memgc_producer_unmap(range);
    return REAL(munmap)(addr, len);
}

/* One that shrinks where it is has lost its tail. Any other is the end of one mapping and the start
 * of another, as a resized block is. */
static void report_remap(uint64_t ticket, struct address_range from, struct address_range to,
                         int flags, const void *caller)
{
    if (to.start == from.start && to.end <= from.end) {
        struct address_range tail = {to.end, from.end};
        memgc_producer_end_remap(ticket, tail, (struct address_range){0});
        return;
    }
    memgc_producer_end_remap(ticket, flags & MREMAP_DONTUNMAP ? (struct address_range){0} : from,
                             to);
    if (producer_enter()) {
        sample(to, "resized", caller);
        producer_leave();
    }
}

EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);

    uint64_t ticket = memgc_producer_begin_remap((uintptr_t)addr);
    void *start = REAL(mremap)(addr, old_len, new_len, flags, wanted);
    if (ticket && start == MAP_FAILED)
        memgc_producer_end_remap(ticket, (struct address_range){0}, (struct address_range){0});
    else if (ticket)
        report_remap(ticket, pages_of(addr, old_len), pages_of(start, new_len), flags, CALLER);
    return start;
}

static void list_entries(void)
{
    static const char *const names[] = {"mmap", "mmap64", "munmap", "mremap"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        entries_add((struct entry_request){.name = names[i], .ignored_callers = exports_libc()});
}

const struct adapter mmap_adapter = {.after_fork = restart_in_child, .list_entries = list_entries};
