/* Stands in for mmap(), mremap() and munmap(). The encoder keeps the ranges, so there is no table
 * here and no lock. libc's own mappings, such as malloc's and the threads' stacks, never come here.
 */
#include "runtime/adapters/mmap/mmap.h"

#include "base/pages.h"
#include "runtime/loader/exports.h"
#include "runtime/producer/mappings.h"
#include "runtime/source/source.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* libc's functions, or those of an allocator that watches them too. Threads that race to find them
 * store the same values, `unmap` last. */
static struct {
    __typeof__(mmap) *_Atomic map;
    __typeof__(mremap) *_Atomic remap;
    __typeof__(munmap) *_Atomic unmap;
} real;

static struct source source;
static THREAD_LOCAL struct geometric sampler;

static void find_real(void)
{
    if (real.unmap)
        return;
    real.map = exports_find_next("mmap").address;
    real.remap = exports_find_next("mremap").address;
    real.unmap = exports_find_next("munmap").address;
}

static void restart_in_child(void)
{
    source_reseed(&source);
    source_restart(&sampler);
}

/* The sink's rate. Asking for the sink also joins `memgc record`, if no constructor has yet. */
static double recorded_rate(void)
{
    static const struct producer_fork_hooks fork_hooks = {.child = restart_in_child};
    static atomic_bool started;
    double rate = memgc_record_sink()->rate();
    if (rate > 0 && !started && !atomic_exchange(&started, true)) {
        source_reseed(&source);
        memgc_producer_watch_forks(&fork_hooks);
    }
    return rate;
}

static struct extent pages_of(const void *start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    return (struct extent){(uintptr_t)start, (bytes + page_bytes - 1) & -page_bytes};
}

/* A mapping is sampled as a block is. Its range must have been reported. */
static void sample(struct extent range, const char *type, const void *caller)
{
    source_follow(&source, &sampler, recorded_rate());
    uint64_t samples = geometric_take(&sampler, source_words(range.bytes));
    if (samples > 0)
        memgc_producer_sample_mapping(range.start, samples, type, caller);
}

static void *map(void *address, size_t bytes, int access, int flags, int descriptor, off_t offset,
                 const void *caller)
{
    find_real();
    void *start = real.map(address, bytes, access, flags, descriptor, offset);
    if (start == MAP_FAILED || !producer_enter())
        return start;
    int saved_errno = errno;
    struct extent range = pages_of(start, bytes);
    if ((flags & MAP_ANONYMOUS) && offset != PAGES_OFFSET && !mmap_is_for_blocks(caller) &&
        recorded_rate() > 0) {
        memgc_producer_map(range);
        sample(range, flags & MAP_SHARED ? "shared" : "private", caller);
    } else if (flags & MAP_FIXED) {
        memgc_producer_unmap(range);
    }
    errno = saved_errno;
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
    find_real();
    struct extent range = pages_of(addr, len);
    if (range.start % (size_t)getpagesize() == 0 && range.start < address_limit &&
        range.bytes < address_limit)
        memgc_producer_unmap(range);
    return real.unmap(addr, len);
}

/* One that shrinks where it is has lost its tail. Any other is the end of one mapping and the start
 * of another, as a resized block is. */
static void report_remap(uint64_t ticket, struct extent from, struct extent to, int flags,
                         const void *caller)
{
    if (to.start == from.start && to.bytes <= from.bytes) {
        struct extent tail = {from.start + to.bytes, from.bytes - to.bytes};
        memgc_producer_end_remap(ticket, tail, (struct extent){0});
        return;
    }
    memgc_producer_end_remap(ticket, flags & MREMAP_DONTUNMAP ? (struct extent){0} : from, to);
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

    find_real();
    uint64_t ticket = memgc_producer_begin_remap((uintptr_t)addr);
    void *start = real.remap(addr, old_len, new_len, flags, wanted);
    if (ticket && start == MAP_FAILED)
        memgc_producer_end_remap(ticket, (struct extent){0}, (struct extent){0});
    else if (ticket)
        report_remap(ticket, pages_of(addr, old_len), pages_of(start, new_len), flags, CALLER);
    return start;
}
