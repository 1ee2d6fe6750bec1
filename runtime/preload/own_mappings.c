/* The preloaded library maps its own memory by system call. tcmalloc hooks libc's mmap(), and would
 * be entered again while it holds its locks. The linker sends the library's own calls
 * here, and so past the mmap adapter too. */
#include "runtime/preload/own_mappings.h"

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any more pass for the program's. */
enum { MOST_MAPPINGS = 1024 };

static struct own_mapping {
    _Atomic uintptr_t start; /* 0 if the entry is free, and UINTPTR_MAX while it changes */
    _Atomic size_t bytes;
} mappings[MOST_MAPPINGS];

/* Once the program locks its memory: a page that is not locked, unless a thread is using it. */
static char *_Atomic unlocked_page;

void *own_mmap(void *addr, size_t len, int prot, int flags, int fd,
               off_t offset) __asm__("__wrap_mmap");
int own_munmap(void *addr, size_t len) __asm__("__wrap_munmap");

static struct address_range whole_pages(struct address_range range)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    return (struct address_range){range.start & -page_bytes,
                                  (range.end + page_bytes - 1) & -page_bytes};
}

static void replace_entry(uintptr_t old_start, uintptr_t start, size_t bytes)
{
    for (struct own_mapping *entry = mappings; entry < mappings + MOST_MAPPINGS; entry++) {
        uintptr_t expected = old_start;
        if (entry->start == expected &&
            atomic_compare_exchange_strong(&entry->start, &expected, UINTPTR_MAX)) {
            entry->bytes = bytes;
            entry->start = start;
            return;
        }
    }
}

struct address_range own_mappings_next(uintptr_t address)
{
    struct address_range next = whole_pages(loader_module_at(mappings).range);
    if (next.end <= address)
        next = (struct address_range){UINTPTR_MAX, UINTPTR_MAX};
    for (const struct own_mapping *entry = mappings; entry < mappings + MOST_MAPPINGS; entry++) {
        uintptr_t start = entry->start;
        struct address_range range = whole_pages(range_at(start, entry->bytes));
        if (start != 0 && start < next.start && range.end > address)
            next = range;
    }
    return next;
}

static void *map(void *address, size_t bytes, long access, long flags, long file, off_t offset)
{
    return (void *)syscall(SYS_mmap, address, bytes, access, flags, file, offset);
}

void own_mappings_unlock(void)
{
    for (struct address_range own = {0}; (own = own_mappings_next(own.end)).start != UINTPTR_MAX;)
        syscall(SYS_munlock, own.start, range_bytes(own));
    char *page = atomic_exchange(&unlocked_page, NULL);
    if (!page)
        page = map(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED && syscall(SYS_munlock, page, 1L) == 0)
        unlocked_page = page;
}

/* The kernel refuses to discard a page that is locked. */
void own_mappings_unlock_if_locking(void)
{
    void *page = map(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_DONTNEED) != 0)
        own_mappings_unlock();
    if (page != MAP_FAILED)
        syscall(SYS_munmap, page, 1L);
}

/* A library that came late was locked as it was loaded. */
__attribute__((constructor(101))) static void unlock_at_once(void)
{
    if (exports_came_late())
        own_mappings_unlock_if_locking();
}

/* A new mapping would be locked, or refused at the limit, and a seccomp filter may forbid munlock()
 * by now. But one that grows stays as it was. Its last page serves the next call. */
static void *grow_unlocked_page(size_t bytes)
{
    char *page = atomic_exchange(&unlocked_page, NULL);
    if (!page)
        return MAP_FAILED;
    bytes = whole_pages(range_at(0, bytes)).end;
    char *start = (char *)syscall(SYS_mremap, page, 1L, bytes + 1, (long)MREMAP_MAYMOVE);
    unlocked_page = start == MAP_FAILED ? page : start + bytes;
    return start;
}

void *own_mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (flags & MAP_FIXED)
        return map(addr, len, prot, flags, fd, offset);
    bool is_plain = !addr && fd < 0 && prot == (PROT_READ | PROT_WRITE) && flags & MAP_PRIVATE;
    void *start = is_plain ? grow_unlocked_page(len) : MAP_FAILED;
    if (start == MAP_FAILED)
        start = map(addr, len, prot, flags, fd, offset);
    if (start != MAP_FAILED)
        replace_entry(0, (uintptr_t)start, len);
    return start;
}

int own_munmap(void *addr, size_t len)
{
    replace_entry((uintptr_t)addr, 0, 0);
    return syscall(SYS_munmap, addr, len);
}
