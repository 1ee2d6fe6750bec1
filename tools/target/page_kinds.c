/* The kernel names only the first stack and the heap of brk(). Other anonymous mappings are known
 * by their neighbours, as glibc and the loader lay them out. */
#include "tools/target/page_kinds.h"

#include "tools/target/live_memory.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    ARENA_BYTES = 64 << 20, /* that glibc reserves, and aligns, for each heap of its threads */
    LARGEST_GUARD_BYTES = 64 << 10,
    /* Past this, what follows a library's data is likelier a mapping that has merged with it. */
    LARGEST_LIBRARY_BSS_BYTES = 4 << 20,
};

enum backing { BACKING_NONE, BACKING_FILE, BACKING_STACK, BACKING_HEAP, BACKING_RECORDER };

struct backed_area {
    struct area area; /* its name is no longer valid */
    enum backing backing;
};

struct page_scan {
    pid_t pid;
    struct page_kinds sums;
    struct backed_area before, present;
    uint64_t program_inode; /* of the lowest file, which is the program */
    uint64_t module_inode;  /* of the last file that had code */
};

static enum backing backing_of(const char *name)
{
    if (strcmp(name, "/memfd:memgc") == 0)
        return BACKING_RECORDER;
    if (strcmp(name, "[heap]") == 0)
        return BACKING_HEAP;
    if (strcmp(name, "[stack]") == 0)
        return BACKING_STACK;
    return *name == '/' ? BACKING_FILE : BACKING_NONE;
}

static bool is_reserve(const struct backed_area *mapping)
{
    const struct area *area = &mapping->area;
    return mapping->backing == BACKING_NONE && !area->is_readable && !area->is_writable &&
           !area->is_executable;
}

/* A module's data follows its code. Any other file is one that the program has mapped. */
static bool is_of_module(const struct page_scan *scan, const struct backed_area *mapping)
{
    return mapping->backing == BACKING_FILE && mapping->area.inode == scan->module_inode;
}

/* From glibc 2.42 on Linux 6.13, a thread's guard is the first page of its stack's own mapping. */
static bool begins_with_guard(pid_t pid, const struct area *area)
{
    int page_map = area->has_small_pages ? proc_open(pid, "pagemap", O_RDONLY) : -1;
    if (page_map < 0)
        return false;
    uint64_t entry, page = area->span.start / (uint64_t)getpagesize();
    bool is_read = pread(page_map, &entry, sizeof entry, (off_t)(page * sizeof entry)) > 0;
    close(page_map);
    return is_read && (entry & PAGE_IS_GUARD || (entry & PAGE_IS_SWAPPED && area->swap_bytes == 0));
}

/* The kind of the present mapping's anonymous pages. */
static enum page_kind kind_of(const struct page_scan *scan, const struct backed_area *next)
{
    const struct area *before = &scan->before.area, *present = &scan->present.area;
    enum backing backing = scan->present.backing;
    if (backing == BACKING_FILE)
        return is_of_module(scan, &scan->present) ? PAGES_DATA : PAGES_MAPPINGS;
    if (backing != BACKING_NONE)
        return backing == BACKING_STACK ? PAGES_STACKS : PAGES_HEAP;
    if (begins_with_guard(scan->pid, present))
        return PAGES_STACKS;
    uint64_t bytes = present->span.end - present->span.start;
    bool has_reserve = is_reserve(next) && next->area.span.start == present->span.end;
    if (present->span.start % ARENA_BYTES == 0 && has_reserve &&
        next->area.span.end % ARENA_BYTES == 0)
        return PAGES_HEAP;
    if (before->span.end != present->span.start)
        return PAGES_MAPPINGS;
    if (is_reserve(&scan->before) && before->span.end - before->span.start <= LARGEST_GUARD_BYTES)
        return present->span.start % ARENA_BYTES == 0 ? PAGES_HEAP : PAGES_STACKS;
    if (is_of_module(scan, &scan->before) && before->is_writable &&
        (before->inode == scan->program_inode || bytes <= LARGEST_LIBRARY_BSS_BYTES))
        return PAGES_DATA;
    return PAGES_MAPPINGS;
}

/* Counts the present mapping, and moves on. */
static void advance(struct page_scan *scan, const struct backed_area *next)
{
    const struct area *present = &scan->present.area;
    if (scan->present.backing == BACKING_FILE && !scan->program_inode)
        scan->program_inode = present->inode;
    if (scan->present.backing == BACKING_FILE && present->is_executable)
        scan->module_inode = present->inode;
    if (present->rss_bytes > 0 && scan->present.backing != BACKING_RECORDER &&
        present->anonymous_bytes <= present->rss_bytes) {
        /* The kernel gives one share for both kinds of page in a mapping. */
        uint64_t anonymous_share =
            (uint64_t)((double)present->pss_bytes *
                       ((double)present->anonymous_bytes / (double)present->rss_bytes));
        enum page_kind kind = kind_of(scan, next);
        scan->sums.resident_bytes[kind] += present->anonymous_bytes;
        scan->sums.share_bytes[kind] += anonymous_share;
        scan->sums.resident_bytes[PAGES_FILES] += present->rss_bytes - present->anonymous_bytes;
        scan->sums.share_bytes[PAGES_FILES] += present->pss_bytes - anonymous_share;
    }
    scan->before = scan->present;
    scan->present = *next;
}

struct page_kinds page_kinds_read(pid_t pid, FILE *text)
{
    struct page_scan scan = {.pid = pid};
    struct areas areas = areas_of_text(text);
    for (struct area area; areas_next(&areas, &area);)
        advance(&scan, &(struct backed_area){area, backing_of(area.name)});
    advance(&scan, &(struct backed_area){0});
    areas_close(&areas);
    return scan.sums;
}
