#include "tools/heaps/process_layout.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEGMENTS = 64 };

/* Returns how many there are: none, if the region is not the beginning of a loaded module. */
static size_t read_segments(struct target *target, const struct region *region,
                            Elf64_Phdr segments[static MOST_SEGMENTS])
{
    Elf64_Ehdr header;
    if (!region->begins_file || !region->is_readable ||
        !target_read(target, region->span.start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !target_read(target, region->span.start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            segments[count++] = segments[i];
    return count;
}

/* A program may map an ELF file only to read it. Its data is then not where its headers say. */
static bool is_loaded(const struct target *target, const struct region *first, uint64_t data)
{
    const struct region *region = target_region_at(target, data);
    return region && region != first && strcmp(region->name, first->name) == 0;
}

static void find_data(struct process_layout *layout, const struct region *first)
{
    struct target *target = layout->target;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count = read_segments(target, first, segments);
    const struct module *module =
        SPAN_FIND(target->modules->items, target->modules->count, first->span.start);
    if (count == 0 || !module)
        return;
    uint64_t bias = first->span.start - (segments[0].p_vaddr & -TARGET_PAGE_BYTES);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        struct span data = {bias + segment->p_vaddr, bias + segment->p_vaddr + segment->p_memsz};
        if (!(segment->p_flags & PF_W) ||
            (segment->p_filesz > 0 && !is_loaded(target, first, data.start)))
            continue;
        layout->segments = must_grow(layout->segments, &layout->segment_capacity,
                                     layout->segment_count + 1, sizeof *layout->segments);
        layout->segments[layout->segment_count++] = (struct data_segment){data, module};
        spans_add(&layout->known, data);
    }
}

void process_layout_find(struct process_layout *layout)
{
    struct target *target = layout->target;
    for (size_t i = 0; i < target->region_count; i++)
        find_data(layout, &target->regions[i]);
    for (size_t i = 0; i < target->thread_count; i++) {
        struct target_thread *thread = &target->threads[i];
        thread_find_bounds(thread, target);
        spans_add(&layout->known, thread->stack);
        spans_add(&layout->known, thread->tls);
        spans_add(&layout->dead, thread->unused_stack);
    }
}

const struct data_segment *process_layout_next_data(const struct process_layout *layout,
                                                    const struct module *module,
                                                    const struct data_segment *previous)
{
    for (size_t i = previous ? previous - layout->segments + 1 : 0; i < layout->segment_count; i++)
        if (layout->segments[i].module == module)
            return &layout->segments[i];
    return NULL;
}

void process_layout_free(struct process_layout *layout)
{
    free(layout->segments);
    spans_free(&layout->known);
    spans_free(&layout->dead);
}
