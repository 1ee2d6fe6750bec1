#include "tools/target/frozen.h"

#include "base/hash.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

/* Saving so much stops the program for about as long as a large fork does. */
enum { MOST_SAVED_BYTES = 64 << 20 };

enum { LINE_BYTES = 512, CACHE_LINES = 4096 };

/* Bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

struct saved_pages {
    struct span span;
    char *bytes;
};

struct cache_line {
    uint64_t address;
    char bytes[LINE_BYTES];
};

static int open_proc(pid_t pid, const char *name)
{
    char *path = must_format("/proc/%d/%s", pid, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    return descriptor;
}

static char *open_process(struct frozen *frozen, pid_t pid)
{
    frozen->pid = pid;
    frozen->is_open = true;
    frozen->memory = open_proc(pid, "mem");
    frozen->page_map = open_proc(pid, "pagemap");
    if (frozen->memory < 0 || frozen->page_map < 0)
        return must_format("its memory cannot be read: %s", strerror(errno));
    return NULL;
}

static void close_process(struct frozen *frozen)
{
    if (frozen->is_open && frozen->memory >= 0)
        close(frozen->memory);
    if (frozen->is_open && frozen->page_map >= 0)
        close(frozen->page_map);
    frozen->is_open = false;
}

/* process_vm_readv() is twice as fast, but only the file reads pages that the program has
 * protected. */
static bool read_process(const struct frozen *frozen, uint64_t address, char *out, size_t bytes)
{
    bool is_whole = true;
    while (bytes > 0) {
        struct iovec local = {out, bytes}, remote = {(void *)address, bytes};
        ssize_t done = process_vm_readv(frozen->pid, &local, 1, &remote, 1, 0);
        if (done <= 0)
            done = pread(frozen->memory, out, bytes, (off_t)address);
        if (done <= 0) {
            done = (ssize_t)MIN(bytes, FROZEN_PAGE_BYTES - address % FROZEN_PAGE_BYTES);
            memset(out, 0, done);
            is_whole = false;
        }
        address += done, out += done, bytes -= done;
    }
    return is_whole;
}

/* The next run of pages that are in memory or in swap, and have none of the `unwanted` bits. */
static bool next_run(const struct frozen *frozen, uint64_t unwanted, struct span *rest,
                     struct span *run)
{
    enum { BATCH = 512 };
    for (*run = (struct span){0}; rest->start < rest->end && run->end == 0;) {
        uint64_t entries[BATCH], page = rest->start / FROZEN_PAGE_BYTES;
        size_t count = MIN(BATCH, howmany(rest->end, FROZEN_PAGE_BYTES) - page);
        ssize_t bytes = pread(frozen->page_map, entries, count * 8, (off_t)page * 8);
        for (size_t i = 0; i < count; i++) {
            bool is_wanted =
                (ssize_t)i >= bytes / 8 ||
                (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwanted));
            if (!is_wanted && run->end != 0)
                break;
            uint64_t end = MIN(rest->end, (page + i + 1) * FROZEN_PAGE_BYTES);
            if (is_wanted)
                *run = (struct span){run->end ? run->start : rest->start, end};
            rest->start = end;
        }
    }
    return run->end != 0;
}

static void add_region(struct frozen *frozen, const struct area *area, struct span span)
{
    frozen->regions = must_grow(frozen->regions, &frozen->region_capacity, frozen->region_count + 1,
                                sizeof *frozen->regions);
    frozen->regions[frozen->region_count++] = (struct region){
        .span = span,
        .name = must_strdup(area->name),
        .is_anonymous = !area->is_shared &&
                        (area->inode == 0 || text_starts_with(area->name, "/anon_hugepage")),
        .is_readable = area->is_readable,
        .begins_file = area->inode != 0 && area->offset == 0,
        .is_saved = !frozen->is_open,
    };
}

static bool is_foreign(const struct area *area)
{
    return area->is_device || text_starts_with(area->name, "[v") ||
           strcmp(area->name, "/memfd:memgc") == 0;
}

/* Shared memory can be far larger than the heap, and is the last place for a pointer into one
 * process. So what is beyond the limit is left out. Private memory may not be. */
char *frozen_survey(struct frozen *frozen, pid_t program)
{
    char *path = must_format("/proc/%d/smaps", program);
    struct areas areas = areas_of_text(fopen(path, "re"));
    free(path);
    uint64_t private_bytes = 0, shared_bytes = 0;
    for (struct area area; areas_next(&areas, &area);) {
        struct span span = {area.start, area.end};
        if (!area.is_shared && !area.is_unforked && !is_foreign(&area))
            continue;
        spans_add(&frozen->skipped, span);
        uint64_t bytes = area.rss_bytes + area.hugetlb_bytes;
        if (is_foreign(&area) ||
            (area.is_shared && (!area.is_writable || shared_bytes + bytes > MOST_SAVED_BYTES)))
            continue;
        *(area.is_shared ? &shared_bytes : &private_bytes) += bytes;
        add_region(frozen, &area, span);
    }
    areas_close(&areas);
    if (private_bytes > MOST_SAVED_BYTES)
        return must_format("the program keeps %ju MiB from its forks with madvise(), and to copy "
                           "that would stop it for too long",
                           (uintmax_t)private_bytes >> 20);
    return NULL;
}

char *frozen_save(struct frozen *frozen, pid_t program)
{
    char *problem = open_process(frozen, program);
    for (size_t i = 0; !problem && i < frozen->region_count; i++) {
        for (struct span rest = frozen->regions[i].span, run; next_run(frozen, 0, &rest, &run);) {
            char *bytes = must(malloc(run.end - run.start));
            read_process(frozen, run.start, bytes, run.end - run.start);
            frozen->saved = must_grow(frozen->saved, &frozen->saved_capacity,
                                      frozen->saved_count + 1, sizeof *frozen->saved);
            frozen->saved[frozen->saved_count++] = (struct saved_pages){run, bytes};
        }
    }
    close_process(frozen);
    return problem;
}

char *frozen_open(struct frozen *frozen, pid_t copy)
{
    char *problem = open_process(frozen, copy);
    if (problem)
        return problem;
    struct areas areas = areas_of_text(proc_open_stream(copy, "maps"));
    for (struct area area; areas_next(&areas, &area);) {
        struct span rest = {area.start, area.end}, gap;
        while (!area.is_shared && spans_next_gap(&frozen->skipped, &rest, &gap))
            add_region(frozen, &area, gap);
    }
    areas_close(&areas);
    if (frozen->region_count == 0)
        return must_strdup("its copy has gone");
    qsort(frozen->regions, frozen->region_count, sizeof *frozen->regions, span_compare);
    frozen->cache = must_alloc(CACHE_LINES, sizeof *frozen->cache);
    return NULL;
}

void frozen_free(struct frozen *frozen)
{
    close_process(frozen);
    for (size_t i = 0; i < frozen->region_count; i++)
        free(frozen->regions[i].name);
    for (size_t i = 0; i < frozen->saved_count; i++)
        free(frozen->saved[i].bytes);
    free(frozen->regions);
    free(frozen->saved);
    free(frozen->cache);
    spans_free(&frozen->skipped);
    *frozen = (struct frozen){0};
}

const struct region *frozen_region_at(const struct frozen *frozen, uint64_t address)
{
    return SPAN_FIND(frozen->regions, frozen->region_count, address);
}

bool frozen_covers(const struct frozen *frozen, struct span span)
{
    for (const struct region *region; span.start < span.end &&
                                      (region = frozen_region_at(frozen, span.start)) &&
                                      region->is_readable;)
        span.start = region->span.end;
    return span.start >= span.end;
}

bool frozen_read(struct frozen *frozen, uint64_t address, void *out, size_t bytes)
{
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        const struct saved_pages *saved = SPAN_ABOVE(frozen->saved, frozen->saved_count, address);
        size_t done;
        if (saved && span_holds(saved->span, address)) {
            done = MIN(bytes, saved->span.end - address);
            memcpy(to, saved->bytes + (address - saved->span.start), done);
        } else {
            done = saved ? MIN(bytes, saved->span.start - address) : bytes;
            is_whole &= read_process(frozen, address, to, done);
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

bool frozen_peek(struct frozen *frozen, uint64_t address, void *out, size_t bytes)
{
    uint64_t offset = address % LINE_BYTES, start = address - offset;
    if (start == 0 || bytes > LINE_BYTES - offset)
        return frozen_read(frozen, address, out, bytes);
    struct cache_line *line = &frozen->cache[hash_number(start) % CACHE_LINES];
    if (line->address != start)
        line->address = frozen_read(frozen, start, line->bytes, LINE_BYTES) ? start : 0;
    memcpy(out, line->bytes + offset, bytes);
    return line->address == start;
}

uint64_t frozen_word(struct frozen *frozen, uint64_t address)
{
    uint64_t word;
    frozen_peek(frozen, address, &word, sizeof word);
    return word;
}

bool frozen_next_written(struct frozen *frozen, struct span *rest, struct span *piece)
{
    for (const struct region *region;
         rest->start < rest->end &&
         (region = SPAN_ABOVE(frozen->regions, frozen->region_count, rest->start));) {
        struct span part = {MAX(rest->start, region->span.start), MIN(rest->end, region->span.end)};
        const struct saved_pages *saved =
            region->is_saved ? SPAN_ABOVE(frozen->saved, frozen->saved_count, part.start) : NULL;
        *piece = saved ? (struct span){MAX(part.start, saved->span.start),
                                       MIN(part.end, saved->span.end)}
                       : (struct span){0};
        if (region->is_saved ? piece->start < piece->end
                             : next_run(frozen, PAGE_IS_OF_FILE, &part, piece)) {
            rest->start = piece->end;
            return true;
        }
        rest->start = region->span.end;
    }
    return false;
}

bool frozen_is_intact(struct frozen *frozen)
{
    uint64_t entry;
    return pread(frozen->page_map, &entry, sizeof entry, 0) == sizeof entry;
}

struct viewport *viewport_create(struct frozen *frozen)
{
    struct viewport *viewport = must_alloc(1, sizeof *viewport);
    viewport->frozen = frozen;
    return viewport;
}
