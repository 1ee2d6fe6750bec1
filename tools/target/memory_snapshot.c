#include "tools/target/memory_snapshot.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Saving so much stops the program for about as long as a large fork does. */
enum { MOST_SAVED_BYTES = 64 << 20 };

/* Bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

struct saved_pages {
    struct span span;
    char *bytes;
};

static char *open_process(struct memory_snapshot *snapshot, pid_t pid)
{
    snapshot->pid = pid;
    snapshot->memory = proc_open(pid, "mem", O_RDONLY);
    snapshot->page_map = proc_open(pid, "pagemap", O_RDONLY);
    if (snapshot->memory < 0 || snapshot->page_map < 0)
        return must_format("its memory cannot be read: %s", strerror(errno));
    return NULL;
}

static void close_process(struct memory_snapshot *snapshot)
{
    if (snapshot->pid && snapshot->memory >= 0)
        close(snapshot->memory);
    if (snapshot->pid && snapshot->page_map >= 0)
        close(snapshot->page_map);
    snapshot->pid = 0;
}

/* process_vm_readv() is twice as fast, but only the file reads pages that the program has
 * protected. */
static bool read_process(const struct memory_snapshot *snapshot, uint64_t address, char *out,
                         size_t bytes)
{
    bool is_whole = true;
    while (bytes > 0) {
        struct iovec local = {out, bytes}, remote = {(void *)address, bytes};
        ssize_t done = process_vm_readv(snapshot->pid, &local, 1, &remote, 1, 0);
        if (done <= 0)
            done = pread(snapshot->memory, out, bytes, (off_t)address);
        if (done <= 0) {
            done = (ssize_t)MIN(bytes, TARGET_PAGE_BYTES - address % TARGET_PAGE_BYTES);
            memset(out, 0, done);
            is_whole = false;
        }
        address += done, out += done, bytes -= done;
    }
    return is_whole;
}

/* The next run of pages that are in memory or in swap, and have none of the `unwanted` bits. */
static bool next_run(const struct memory_snapshot *snapshot, uint64_t unwanted, struct span *rest,
                     struct span *run)
{
    enum { BATCH = 512 };
    for (*run = (struct span){0}; rest->start < rest->end && run->end == 0;) {
        uint64_t entries[BATCH], page = rest->start / TARGET_PAGE_BYTES;
        size_t count = MIN(BATCH, howmany(rest->end, TARGET_PAGE_BYTES) - page);
        ssize_t bytes = pread(snapshot->page_map, entries, count * 8, (off_t)page * 8);
        for (size_t i = 0; i < count; i++) {
            bool is_wanted =
                (ssize_t)i >= bytes / 8 ||
                (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwanted));
            if (!is_wanted && run->end != 0)
                break;
            uint64_t end = MIN(rest->end, (page + i + 1) * TARGET_PAGE_BYTES);
            if (is_wanted)
                *run = (struct span){run->end ? run->start : rest->start, end};
            rest->start = end;
        }
    }
    return run->end != 0;
}

static void add_region(struct target *target, const struct area *area, struct span span)
{
    target->regions = must_grow(target->regions, &target->region_capacity, target->region_count + 1,
                                sizeof *target->regions);
    target->regions[target->region_count++] = (struct region){
        .span = span,
        .name = must_strdup(area->name),
        .is_anonymous = !area->is_shared &&
                        (area->inode == 0 || text_starts_with(area->name, "/anon_hugepage")),
        .is_readable = area->is_readable,
        .begins_file = area->inode != 0 && area->offset == 0,
    };
}

static bool is_excluded(const struct area *area)
{
    return area->is_device || text_starts_with(area->name, "[v") ||
           strcmp(area->name, "/memfd:memgc") == 0;
}

/* Shared memory can be far larger than the heap, and seldom points into one process, so what
 * exceeds the limit is left out. Private memory must be searched, so too much of that is an error.
 */
char *memory_snapshot_plan(struct memory_snapshot *snapshot, pid_t program)
{
    struct areas areas = areas_of_text(proc_open_stream(program, "smaps"));
    uint64_t private_bytes = 0, shared_bytes = 0;
    for (struct area area; areas_next(&areas, &area);) {
        struct span span = {area.start, area.end};
        if (!area.is_shared && !area.is_unforked && !is_excluded(&area))
            continue;
        spans_add(&snapshot->not_forked, span);
        uint64_t bytes = area.rss_bytes + area.hugetlb_bytes;
        if (is_excluded(&area) ||
            (area.is_shared && (!area.is_writable || shared_bytes + bytes > MOST_SAVED_BYTES)))
            continue;
        *(area.is_shared ? &shared_bytes : &private_bytes) += bytes;
        add_region(&snapshot->target, &area, span);
    }
    areas_close(&areas);
    if (private_bytes > MOST_SAVED_BYTES)
        return must_format("the program keeps %ju MiB from its forks with madvise(), and to copy "
                           "that would stop it for too long",
                           (uintmax_t)private_bytes >> 20);
    return NULL;
}

char *memory_snapshot_save(struct memory_snapshot *snapshot, pid_t program)
{
    char *problem = open_process(snapshot, program);
    for (size_t i = 0; !problem && i < snapshot->target.region_count; i++) {
        for (struct span rest = snapshot->target.regions[i].span, run;
             next_run(snapshot, 0, &rest, &run);) {
            char *bytes = must(malloc(run.end - run.start));
            read_process(snapshot, run.start, bytes, run.end - run.start);
            snapshot->saved = must_grow(snapshot->saved, &snapshot->saved_capacity,
                                        snapshot->saved_count + 1, sizeof *snapshot->saved);
            snapshot->saved[snapshot->saved_count++] = (struct saved_pages){run, bytes};
        }
    }
    close_process(snapshot);
    return problem;
}

char *memory_snapshot_open(struct memory_snapshot *snapshot, pid_t copy)
{
    char *problem = open_process(snapshot, copy);
    if (problem)
        return problem;
    struct areas areas = areas_of_text(proc_open_stream(copy, "maps"));
    for (struct area area; areas_next(&areas, &area);) {
        struct span rest = {area.start, area.end}, gap;
        while (!area.is_shared && spans_next_gap(&snapshot->not_forked, &rest, &gap))
            add_region(&snapshot->target, &area, gap);
    }
    areas_close(&areas);
    if (snapshot->target.region_count == 0)
        return must_strdup("its copy has gone");
    qsort(snapshot->target.regions, snapshot->target.region_count, sizeof *snapshot->target.regions,
          span_compare);
    return NULL;
}

void memory_snapshot_free(struct memory_snapshot *snapshot)
{
    close_process(snapshot);
    for (size_t i = 0; i < snapshot->saved_count; i++)
        free(snapshot->saved[i].bytes);
    free(snapshot->saved);
    spans_free(&snapshot->not_forked);
}

bool memory_snapshot_read(struct target *target, uint64_t address, void *out, size_t bytes)
{
    const struct memory_snapshot *snapshot = (struct memory_snapshot *)target;
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        const struct saved_pages *saved =
            SPAN_ABOVE(snapshot->saved, snapshot->saved_count, address);
        size_t done;
        if (saved && span_holds(saved->span, address)) {
            done = MIN(bytes, saved->span.end - address);
            memcpy(to, saved->bytes + (address - saved->span.start), done);
        } else {
            done = saved ? MIN(bytes, saved->span.start - address) : bytes;
            is_whole &= read_process(snapshot, address, to, done);
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

bool memory_snapshot_next_written(struct target *target, struct span *rest, struct span *piece)
{
    const struct memory_snapshot *snapshot = (struct memory_snapshot *)target;
    for (const struct region *region;
         rest->start < rest->end &&
         (region = SPAN_ABOVE(target->regions, target->region_count, rest->start));) {
        bool is_saved =
            SPAN_FIND(snapshot->not_forked.items, snapshot->not_forked.count, region->span.start);
        struct span part = {MAX(rest->start, region->span.start), MIN(rest->end, region->span.end)};
        const struct saved_pages *saved =
            is_saved ? SPAN_ABOVE(snapshot->saved, snapshot->saved_count, part.start) : NULL;
        *piece = saved ? (struct span){MAX(part.start, saved->span.start),
                                       MIN(part.end, saved->span.end)}
                       : (struct span){0};
        if (is_saved ? piece->start < piece->end
                     : next_run(snapshot, PAGE_IS_OF_FILE, &part, piece)) {
            rest->start = piece->end;
            return true;
        }
        rest->start = region->span.end;
    }
    return false;
}

bool memory_snapshot_is_intact(struct target *target)
{
    const struct memory_snapshot *snapshot = (struct memory_snapshot *)target;
    uint64_t entry;
    return pread(snapshot->page_map, &entry, sizeof entry, 0) == sizeof entry;
}
