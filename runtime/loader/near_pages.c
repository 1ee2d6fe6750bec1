#include "runtime/loader/near_pages.h"

#include "runtime/loader/headers.h"

#include <sys/mman.h>
#include <sys/param.h>

enum { PAGE_BYTES = 4096 };

bool near_page_reaches(const void *page, const void *code)
{
    struct address_range module = loader_module_at(code).range;
    uintptr_t start = (uintptr_t)page;
    return MAX(module.end, start + PAGE_BYTES) - MIN(module.start, start) <= INT32_MAX;
}

/* If the hint is taken, the kernel chooses a place, and among libraries that is usually near. */
static void *try_at(uintptr_t hint, const void *code, int protection)
{
    void *page = mmap((void *)hint, PAGE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    if (near_page_reaches(page, code))
        return page;
    munmap(page, PAGE_BYTES);
    return NULL;
}

/* Above an executable, a page would be in the way of the heap. Above the libraries there is room,
 * even if gigabytes are mapped without a gap below them. */
void *near_page_map(const void *code, int protection)
{
    struct loaded_module module = loader_module_at(code);
    if (!module.map)
        return NULL;
    void *page = NULL;
    for (uintptr_t gap = PAGE_BYTES; !page && gap < MIN(INT32_MAX, module.range.start); gap *= 2)
        page = try_at(module.range.start - gap, code, protection);
    for (uintptr_t gap = PAGE_BYTES; !page && module.map->l_prev && gap < INT32_MAX; gap *= 2)
        page = try_at(roundup(module.range.end, PAGE_BYTES) + gap, code, protection);
    return page;
}
