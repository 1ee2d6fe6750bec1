#include "runtime/gc/slab.h"

#include "runtime/gc/os.h"

#include <string.h>

enum { PAGE_BYTES = 16 * 1024 };

struct __attribute__((may_alias)) slab_link {
    struct slab_link *next;
};

static void add_page(struct slab *slab, size_t record_bytes)
{
    struct slab_link *page = os_map(PAGE_BYTES);
    if (!page)
        return;
    page->next = slab->pages;
    slab->pages = page;
    for (size_t at = sizeof *page; at + record_bytes <= PAGE_BYTES; at += record_bytes)
        slab_give(slab, (char *)page + at);
}

void *slab_take(struct slab *slab, size_t record_bytes)
{
    if (!slab->free)
        add_page(slab, record_bytes);
    struct slab_link *record = slab->free;
    if (!record)
        return NULL;
    slab->free = record->next;
    return memset(record, 0, record_bytes);
}

void slab_give(struct slab *slab, void *record)
{
    struct slab_link *link = record;
    link->next = slab->free;
    slab->free = link;
}

void slab_free(struct slab *slab)
{
    for (struct slab_link *page = slab->pages, *next; page; page = next) {
        next = page->next;
        os_unmap(page, PAGE_BYTES);
    }
    *slab = (struct slab){0};
}
