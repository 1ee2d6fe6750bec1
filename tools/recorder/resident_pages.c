/* smaps says how much of each of the kernel's areas is resident, but the kernel merges neighbouring
 * mappings into one area. So pagemap is asked about an area that is neither empty nor full. */
#include "tools/recorder/resident_pages.h"

#include "base/clock.h"
#include "tools/support/areas.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    TIME_SHARE = 100,     /* readings take one part in so many of a core */
    PAGES_AT_ONCE = 4096, /* of pagemap */
    /* pagemap has an entry for each page, touched or not, so a vast and sparse area is not read. */
    MAX_SPARSE_PAGES = 1 << 20,
    SPARSE_FROM = 64, /* pages for each that is resident */
};

struct resident_pages {
    struct resident_run *runs;
    size_t count, capacity;
};

static void add_run(struct resident_pages *pages, struct resident_run run)
{
    struct resident_run *last = pages->count ? &pages->runs[pages->count - 1] : NULL;
    if (last && run.start < last->end) /* the areas changed while they were read */
        return;
    if (last && last->end == run.start && last->resident_bytes == last->end - last->start &&
        run.resident_bytes == run.end - run.start) {
        last->end = run.end;
        last->resident_bytes += run.resident_bytes;
        return;
    }
    pages->runs = must_grow(pages->runs, &pages->capacity, pages->count + 1, sizeof run);
    pages->runs[pages->count++] = run;
}

/* Returns false if the file cannot be read, as when the process has gone. */
static bool add_pages(struct resident_pages *pages, int pagemap, struct resident_run area)
{
    const uint64_t page_bytes = (uint64_t)getpagesize(), is_present = UINT64_C(1) << 63;
    uint64_t entries[PAGES_AT_ONCE];
    for (uint64_t at = area.start; at < area.end;) {
        size_t count = MIN((area.end - at) / page_bytes, PAGES_AT_ONCE);
        ssize_t bytes = (ssize_t)(count * sizeof *entries);
        if (pread(pagemap, entries, bytes, (off_t)(at / page_bytes * sizeof *entries)) != bytes)
            return false;
        for (size_t i = 0; i < count; i++, at += page_bytes)
            if (entries[i] & is_present)
                add_run(pages, (struct resident_run){at, at + page_bytes, page_bytes});
    }
    return true;
}

static bool add_area(struct resident_pages *pages, int pagemap, struct resident_run area)
{
    uint64_t bytes = area.end - area.start;
    bool is_vast = bytes / (uint64_t)getpagesize() > MAX_SPARSE_PAGES &&
                   bytes / SPARSE_FROM > area.resident_bytes;
    if (area.resident_bytes == 0)
        return true;
    if (area.resident_bytes < bytes && !is_vast && pagemap >= 0)
        return add_pages(pages, pagemap, area);
    add_run(pages, area);
    return true;
}

/* Shared and huge anonymous memory is shown as a file of the kernel's. */
static bool is_anonymous(const char *name)
{
    return !*name || strstr(name, "[anon") == name || strcmp(name, "/dev/zero") == 0 ||
           strcmp(name, "/anon_hugepage") == 0;
}

static bool add_areas(struct resident_pages *pages, struct areas *areas, int pagemap)
{
    bool saw_stack = false;
    for (struct area area; areas_next(areas, &area);) {
        struct resident_run run = {area.start, area.end, area.rss_bytes + area.hugetlb_bytes};
        if (is_anonymous(area.name) && !add_area(pages, pagemap, run))
            return false;
        saw_stack |= strcmp(area.name, "[stack]") == 0;
    }
    /* The list simply stops when the process exits, and the main stack is near its end. */
    return saw_stack;
}

void resident_pages_free(struct resident_pages *pages)
{
    if (pages)
        free(pages->runs);
    free(pages);
}

static struct resident_pages *read_pages(pid_t pid)
{
    int descriptor = proc_open(pid, "smaps", O_RDONLY);
    if (descriptor < 0)
        return NULL;
    struct areas areas = areas_of_text(must(fdopen(descriptor, "r")));
    int pagemap = proc_open(pid, "pagemap", O_RDONLY);
    struct resident_pages *pages = must_alloc(1, sizeof *pages);
    bool whole = add_areas(pages, &areas, pagemap);
    areas_close(&areas);
    if (pagemap >= 0)
        close(pagemap);
    if (whole)
        return pages;
    resident_pages_free(pages);
    return NULL;
}

struct resident_pages *resident_pages_read(const struct recording *recording, uint64_t *due_ns)
{
    bool is_exiting = recording->channel->meter_bell != 0;
    if (!recording->channel->has_mappings || (monotonic_ns() < *due_ns && !is_exiting))
        return NULL;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct resident_pages *pages = read_pages(recording->pid);
    *due_ns = monotonic_ns() + TIME_SHARE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    return pages;
}

void resident_pages_write(struct resident_pages *pages, struct encoder *encoder, uint64_t time_ns)
{
    if (!pages)
        return;
    memgc_mappings_write_resident(encoder, time_ns, pages->runs, pages->count);
    resident_pages_free(pages);
}
