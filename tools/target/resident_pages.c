/* smaps says how much of each of the kernel's areas is resident, but the kernel merges neighbouring
 * mappings into one area. So pagemap is asked about an area that is neither empty nor full. */
#include "tools/target/resident_pages.h"

#include "tools/target/proc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PAGES_AT_ONCE = 4096, /* of pagemap */
    /* pagemap has an entry for each page, touched or not, so a vast and sparse area is not read. */
    MAX_SPARSE_PAGES = 1 << 20,
    SPARSE_FROM = 64, /* pages for each that is resident */
};

struct page_walk {
    int pagemap; /* may be -1 */
    resident_visitor *visit;
    void *context;
};

/* Returns false if the file cannot be read, as when the process has gone. */
static bool visit_pages(const struct page_walk *walk, const struct area *area)
{
    const uint64_t page_bytes = (uint64_t)getpagesize(), is_present = UINT64_C(1) << 63;
    uint64_t entries[PAGES_AT_ONCE];
    for (uint64_t at = area->span.start; at < area->span.end;) {
        size_t count = MIN((area->span.end - at) / page_bytes, PAGES_AT_ONCE);
        ssize_t bytes = (ssize_t)(count * sizeof *entries);
        if (pread(walk->pagemap, entries, bytes, (off_t)(at / page_bytes * sizeof *entries)) !=
            bytes)
            return false;
        for (size_t i = 0; i < count; i++, at += page_bytes)
            if (entries[i] & is_present)
                walk->visit(walk->context, (struct span){at, at + page_bytes}, page_bytes);
    }
    return true;
}

static bool visit_area(const struct page_walk *walk, const struct area *area)
{
    uint64_t bytes = area->span.end - area->span.start,
             resident_bytes = area->rss_bytes + area->hugetlb_bytes;
    bool is_vast =
        bytes / (uint64_t)getpagesize() > MAX_SPARSE_PAGES && bytes / SPARSE_FROM > resident_bytes;
    if (resident_bytes == 0)
        return true;
    if (resident_bytes < bytes && !is_vast && walk->pagemap >= 0)
        return visit_pages(walk, area);
    walk->visit(walk->context, area->span, resident_bytes);
    return true;
}

/* The kernel's own areas have names in brackets, but so have those that a program has named. */
static bool may_be_from_mmap(const struct area *area)
{
    return area->name[0] != '[' || strstr(area->name, "[anon") == area->name;
}

static bool visit_areas(const struct page_walk *walk, struct areas *areas)
{
    bool saw_stack = false;
    for (struct area area; areas_next(areas, &area);) {
        if (may_be_from_mmap(&area) && !visit_area(walk, &area))
            return false;
        saw_stack |= strcmp(area.name, "[stack]") == 0;
    }
    /* The list simply stops when the process exits, and the main stack is near its end. */
    return saw_stack;
}

bool resident_pages_visit(pid_t pid, resident_visitor *visit, void *context)
{
    struct areas areas = areas_of_text(proc_open_stream(pid, "smaps"));
    struct page_walk walk = {proc_open(pid, "pagemap", O_RDONLY), visit, context};
    bool is_whole = visit_areas(&walk, &areas);
    areas_close(&areas);
    if (walk.pagemap >= 0)
        close(walk.pagemap);
    return is_whole;
}
