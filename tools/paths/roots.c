#include "tools/paths/roots.h"

#include "tools/support/memory.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_SEGMENTS = 64 };

/* The search numbers a group's words in 32 bits. */
#define LARGEST_GROUP_BYTES (UINT64_C(8) << 31)

/* Returns how many there are: none, if the region is not the beginning of a loaded module. */
static size_t read_segments(struct frozen *frozen, const struct region *region,
                            Elf64_Phdr segments[static MOST_SEGMENTS])
{
    Elf64_Ehdr header;
    if (!region->begins_file || !region->is_readable ||
        !frozen_read(frozen, region->span.start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !frozen_read(frozen, region->span.start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            segments[count++] = segments[i];
    return count;
}

/* A program may map an ELF file only to read it. Its data is then not where its headers say. */
static bool is_loaded(const struct frozen *frozen, const struct region *first, uint64_t data)
{
    const struct region *region = frozen_region_at(frozen, data);
    return region && region != first && strcmp(region->name, first->name) == 0;
}

static void find_data(struct territory *territory, const struct region *region,
                      uint64_t program_address)
{
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count = read_segments(territory->frozen, region, segments);
    if (count == 0)
        return;
    uint64_t bias = region->span.start - (segments[0].p_vaddr & -FROZEN_PAGE_BYTES);
    struct span module = {region->span.start,
                          bias + segments[count - 1].p_vaddr + segments[count - 1].p_memsz};
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        struct span data = {bias + segment->p_vaddr, bias + segment->p_vaddr + segment->p_memsz};
        if (!(segment->p_flags & PF_W) ||
            (segment->p_filesz > 0 && !is_loaded(territory->frozen, region, data.start)))
            continue;
        territory->modules = must_grow(territory->modules, &territory->module_capacity,
                                       territory->module_count + 1, sizeof *territory->modules);
        territory->modules[territory->module_count++] =
            (struct module_data){module, data, span_holds(module, program_address)};
        spans_add(&territory->known, data);
    }
}

void territory_survey(struct territory *territory, uint64_t program_address)
{
    struct frozen *frozen = territory->frozen;
    for (size_t i = 0; i < frozen->region_count; i++)
        find_data(territory, &frozen->regions[i], program_address);
    for (size_t i = 0; i < territory->thread_count; i++) {
        struct heap_thread *thread = &territory->threads[i];
        thread_find_bounds(thread, frozen);
        spans_add(&territory->known, thread->stack);
        spans_add(&territory->known, thread->tls);
        spans_add(&territory->dead, thread->unused_stack);
    }
}

const struct module_data *territory_next_data(const struct territory *territory, uint64_t address,
                                              const struct module_data *previous)
{
    for (size_t i = previous ? previous - territory->modules + 1 : 0; i < territory->module_count;
         i++)
        if (span_holds(territory->modules[i].module, address))
            return &territory->modules[i];
    return NULL;
}

void territory_free(struct territory *territory)
{
    free(territory->modules);
    spans_free(&territory->known);
    spans_free(&territory->dead);
}

void roots_add(struct roots *roots, struct root_group group)
{
    struct span rest = {roundup(group.span.start, 8), group.span.end & -UINT64_C(8)};
    while (rest.start < rest.end || group.value_count > 0) {
        group.span.start = rest.start;
        group.span.end = rest.start += MIN(rest.end - rest.start, LARGEST_GROUP_BYTES);
        roots->groups = must_grow(roots->groups, &roots->capacity, roots->count + 1, sizeof group);
        roots->groups[roots->count++] = group;
        group.value_count = 0;
    }
}

static void add_outside(struct roots *roots, struct root_group group, struct spans *holes)
{
    for (struct span rest = group.span; spans_next_gap(holes, &rest, &group.span);)
        roots_add(roots, group);
}

static void add_thread(struct roots *roots, const struct heap_thread *thread)
{
    roots_add(roots, (struct root_group){ROOT_TLS, RANK_TLS, thread, .span = thread->tls});
    roots_add(roots, (struct root_group){ROOT_STACK, RANK_STACKS, thread, .span = thread->stack});
    roots_add(roots,
              (struct root_group){ROOT_REGISTER, RANK_STACKS, thread, .values = thread->registers,
                                  .value_count = thread->register_count});
    roots_add(roots,
              (struct root_group){ROOT_REGISTER, RANK_DOUBTFUL, thread, .values = thread->scratch,
                                  .value_count = thread->scratch_count});
}

void roots_add_variables(struct roots *roots, struct territory *territory, const struct spans *own,
                         uint64_t doubtful)
{
    struct spans holes = {0};
    spans_add_all(&holes, own);
    spans_add_all(&holes, &territory->dead);
    for (size_t i = 0; i < territory->module_count; i++) {
        const struct module_data *data = &territory->modules[i];
        enum root_rank rank = data->is_program                     ? RANK_PROGRAM
                              : span_holds(data->module, doubtful) ? RANK_DOUBTFUL
                                                                   : RANK_LIBRARIES;
        add_outside(roots, (struct root_group){ROOT_GLOBAL, rank, .span = data->data}, &holes);
    }
    for (size_t i = 0; i < territory->thread_count; i++)
        add_thread(roots, &territory->threads[i]);
    spans_free(&holes);
}

void roots_add_mappings(struct roots *roots, struct territory *territory, const struct spans *own)
{
    struct frozen *frozen = territory->frozen;
    struct spans holes = {0}, old_stacks = {0};
    spans_add_all(&holes, own);
    spans_add_all(&holes, &territory->dead);
    spans_add_all(&holes, &territory->known);
    for (size_t i = 0; i < frozen->region_count; i++)
        for (struct span rest = frozen->regions[i].span, gap;
             frozen->regions[i].is_anonymous && spans_next_gap(&holes, &rest, &gap);)
            threads_find_old_stacks(frozen, &territory->threads[0], gap, &old_stacks);
    spans_add_all(&holes, &old_stacks);
    for (size_t i = 0; i < frozen->region_count; i++)
        add_outside(
            roots,
            (struct root_group){ROOT_MAPPING, RANK_MAPPINGS, .span = frozen->regions[i].span},
            &holes);
    spans_free(&old_stacks);
    spans_free(&holes);
}

void roots_free(struct roots *roots)
{
    free(roots->groups);
    *roots = (struct roots){0};
}
