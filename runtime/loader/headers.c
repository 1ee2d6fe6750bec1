#include "runtime/loader/headers.h"

#include <string.h>
#include <sys/auxv.h>

enum { SMALLEST_PAGE_BYTES = 4096 };

/* The loader describes a program with gaps one segment at a time, so the kernel is asked. */
static struct loaded_module describe_program(const struct link_map *map)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD) {
            low = segment->p_vaddr < low ? segment->p_vaddr : low;
            high = segment->p_vaddr + segment->p_memsz;
        }
    return (struct loaded_module){map, {map->l_addr + low, map->l_addr + high}, segments, count};
}

struct loaded_module loader_describe(const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    if (!map->l_prev && !map->l_name[0])
        return describe_program(map);
    const Elf64_Ehdr *elf = found->dlfo_map_start;
    uintptr_t start = (uintptr_t)elf;
    struct loaded_module module = {map, {start, (uintptr_t)found->dlfo_map_end}, NULL, 0};
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 &&
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) <= SMALLEST_PAGE_BYTES) {
        module.segments = (const Elf64_Phdr *)(start + elf->e_phoff);
        module.segment_count = elf->e_phnum;
    }
    return module;
}

struct loaded_module loader_module_at(const void *address)
{
    struct dl_find_object found;
    bool known = _dl_find_object((void *)address, &found) == 0;
    return known ? loader_describe(&found) : (struct loaded_module){0};
}

const Elf64_Phdr *loader_segment_at(const struct loaded_module *module, uint32_t type,
                                    const void *address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        if (segment->p_type == type &&
            (uintptr_t)address - module->map->l_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

struct address_range loader_note(const struct loaded_module *module, const char *owner,
                                 uint32_t type)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        if (segment->p_type != PT_NOTE)
            continue;
        uintptr_t at = module->map->l_addr + segment->p_vaddr, end = at + segment->p_filesz;
        if (at < module->range.start || end > module->range.end)
            continue;
        uintptr_t padding = segment->p_align == 8 ? 7 : 3;
        while (at + sizeof(Elf64_Nhdr) <= end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            uintptr_t contents = (at + sizeof *note + note->n_namesz + padding) & ~padding;
            if (note->n_type == type && note->n_namesz == sizeof "GNU" &&
                contents + note->n_descsz <= end && memcmp(note + 1, owner, sizeof "GNU") == 0)
                return range_at(contents, note->n_descsz);
            at = (contents + note->n_descsz + padding) & ~padding;
        }
    }
    return (struct address_range){0};
}

struct address_range loader_build_id(const struct loaded_module *module)
{
    return loader_note(module, "GNU", NT_GNU_BUILD_ID);
}

const struct link_map *loader_map_of(unsigned long auxiliary_type)
{
    struct dl_find_object found;
    void *address = (void *)getauxval(auxiliary_type);
    return address && _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* The loader lists the program first and adds at the end what dlopen() brings. So the modules up to
 * the loader's own are never unloaded, and that part of the list can be read without its lock. */
bool loader_is_permanent(const struct link_map *module)
{
    static const struct link_map *_Atomic program, *_Atomic loader;
    if (!program) {
        loader = loader_map_of(AT_BASE);
        program = loader_map_of(AT_ENTRY);
    }
    const struct link_map *map = program, *last = loader;
    while (map && last && map != module && map != last)
        map = map->l_next;
    return map == module;
}
