#include "runtime/unwind/tables.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/unwind/frame.h"

/* The body of the CIE or FDE at `start`. No linker writes the 64-bit form. */
static struct cursor open_entry(const uint8_t *start)
{
    uint32_t length;
    memcpy(&length, start, sizeof length);
    start += sizeof length;
    return (struct cursor){.at = start, .end = length == UINT32_MAX ? start : start + length};
}

/* Each letter of a CIE's augmentation string announces an item of `data`. */
static bool parse_augmentation(const char *letters, struct cursor data, struct fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->address_encoding = cursor_fixed(&data, 1);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_skip(&data, 1);
        else if (*letters == 'P')
            cursor_number(&data, cursor_fixed(&data, 1));
    }
    return !data.failed;
}

static bool parse_cie(const uint8_t *start, struct fde *fde, bool *augmented)
{
    struct cursor cie = open_entry(start);
    uint32_t id = cursor_fixed(&cie, 4);
    uint8_t version = cursor_fixed(&cie, 1);
    const char *letters = (const char *)cie.at;
    while (cursor_fixed(&cie, 1) != 0)
        continue;
    fde->code_alignment = cursor_uleb(&cie);
    fde->data_alignment = cursor_sleb(&cie);
    uint64_t return_register = version == 1 ? cursor_fixed(&cie, 1) : cursor_uleb(&cie);
    if (cie.failed || id != 0 || return_register != REGISTER_RETURN)
        return false;

    fde->address_encoding = DW_EH_PE_absptr;
    fde->is_signal_frame = false;
    *augmented = letters[0] != '\0';
    if (*augmented && (letters[0] != 'z' ||
                       !parse_augmentation(letters, cursor_block(&cie, cursor_uleb(&cie)), fde)))
        return false;
    fde->initial_program = cie;
    return true;
}

/* Succeeds if the entry at `start` is an FDE that covers `address`. */
static bool parse_fde(const uint8_t *start, uintptr_t address, struct fde *fde)
{
    struct cursor body = open_entry(start);
    const uint8_t *base = body.at;
    uint32_t cie_distance = cursor_fixed(&body, 4);
    bool augmented;
    if (cie_distance == 0 || !parse_cie(base - cie_distance, fde, &augmented))
        return false;
    fde->start = cursor_address(&body, fde->address_encoding);
    fde->end = fde->start + cursor_number(&body, fde->address_encoding);
    if (augmented)
        cursor_skip(&body, cursor_uleb(&body));
    fde->program = body;
    return !body.failed && fde->start <= address && address < fde->end;
}

/* .eh_frame_hdr, in the one form that linkers give it. Offsets count from its start. */
struct index {
    uint8_t version, section_encoding, count_encoding, entry_encoding;
    int32_t section;
    uint32_t count;
    struct {
        int32_t code, fde;
    } entries[];
};

static bool search_index(const struct index *index, uintptr_t address, struct fde *fde)
{
    if (index->version != 1 || index->section_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || index->count == 0)
        return false;
    intptr_t code = address - (uintptr_t)index;
    uint32_t low = 0, high = index->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (index->entries[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return parse_fde((const uint8_t *)index + index->entries[low].fde, address, fde);
}

/* System calls are made directly, because libc's wrappers would let the thread be cancelled. */
static bool read_at(long file, void *buffer, size_t bytes, uint64_t offset)
{
    return syscall(SYS_pread64, file, buffer, bytes, offset) == (long)bytes;
}

static bool read_eh_frame_header(long file, Elf64_Shdr *section)
{
    static const char wanted[] = ".eh_frame";
    Elf64_Ehdr elf;
    Elf64_Shdr names;
    if (!read_at(file, &elf, sizeof elf, 0) ||
        !read_at(file, &names, sizeof names, elf.e_shoff + elf.e_shstrndx * sizeof names))
        return false;
    for (unsigned i = 0; i < elf.e_shnum; i++) {
        char name[sizeof wanted];
        if (read_at(file, section, sizeof *section, elf.e_shoff + i * sizeof *section) &&
            read_at(file, name, sizeof name, names.sh_offset + section->sh_name) &&
            memcmp(name, wanted, sizeof name) == 0)
            return true;
    }
    return false;
}

/* gcc links a static program without an index, and then only its file says where .eh_frame is. */
static struct cursor find_static_eh_frame(const struct link_map *program)
{
    static _Atomic uintptr_t start, bytes;
    static atomic_bool searched; /* publishes the two above */
    if (!searched) {
        long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
        Elf64_Shdr section;
        if (file >= 0 && read_eh_frame_header(file, &section)) {
            start = program->l_addr + section.sh_addr;
            bytes = section.sh_size;
        }
        if (file >= 0)
            searched = syscall(SYS_close, file) == 0;
    }
    uintptr_t size = bytes, first = start;
    return (struct cursor){.at = (const uint8_t *)first, .end = (const uint8_t *)(first + size)};
}

static bool scan_section(struct cursor section, uintptr_t address, struct fde *fde)
{
    while (section.at < section.end) {
        const uint8_t *entry = section.at;
        if (cursor_skip(&section, cursor_fixed(&section, 4)) && !section.failed &&
            parse_fde(entry, address, fde))
            return true;
    }
    return false;
}

/* The loader's record of the module at an address that the kernel gave the process. */
static const struct link_map *module_at(unsigned long auxiliary_type)
{
    struct dl_find_object found;
    void *address = (void *)getauxval(auxiliary_type);
    return address && _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool memgc_unwind_find_fde(const struct dl_find_object *module, uintptr_t address, struct fde *fde)
{
    if (module->dlfo_eh_frame)
        return search_index(module->dlfo_eh_frame, address, fde);
    const struct link_map *program = module_at(AT_ENTRY);
    bool is_static = program && program == module->dlfo_link_map && !program->l_ld;
    return is_static && scan_section(find_static_eh_frame(program), address, fde);
}

/* The loader has tables for all but its entry point, which runs the libraries' constructors. And
 * only makecontext() and its like make a function "return" to the start of another. */
bool memgc_unwind_is_stack_start(const struct dl_find_object *module, uintptr_t return_address)
{
    struct fde fde;
    return module->dlfo_link_map == module_at(AT_BASE) ||
           (memgc_unwind_find_fde(module, return_address, &fde) && fde.start == return_address);
}

/* The loader lists the program first and adds at the end what dlopen() brings. So the modules up to
 * the loader's own are never unloaded, and that part of the list can be read without its lock. */
static bool is_permanent(const struct link_map *module)
{
    static const struct link_map *_Atomic program, *_Atomic loader;
    if (!program) {
        loader = module_at(AT_BASE);
        program = module_at(AT_ENTRY);
    }
    const struct link_map *map = program, *last = loader;
    while (map && last && map != module && map != last)
        map = map->l_next;
    return map == module;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_build_id(struct cursor notes, uint64_t hash)
{
    while (notes.at < notes.end) {
        uint64_t name_bytes = cursor_fixed(&notes, 4), id_bytes = cursor_fixed(&notes, 4);
        uint64_t type = cursor_fixed(&notes, 4);
        cursor_skip(&notes, (name_bytes + 3) / 4 * 4);
        struct cursor id = cursor_block(&notes, (id_bytes + 3) / 4 * 4);
        if (type == NT_GNU_BUILD_ID && name_bytes == sizeof ELF_NOTE_GNU && id_bytes >= 8)
            return mix(mix(hash, cursor_fixed(&id, 8)), cursor_fixed(&id, 8)) | UINT64_C(1) << 63;
    }
    return IDENTITY_NONE;
}

uint64_t memgc_unwind_identity(const struct dl_find_object *module)
{
    if (is_permanent(module->dlfo_link_map))
        return IDENTITY_PERMANENT;

    enum { FIRST_PAGE_BYTES = 4096 };
    const Elf64_Ehdr *elf = module->dlfo_map_start;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > FIRST_PAGE_BYTES)
        return IDENTITY_NONE;
    const Elf64_Phdr *segments = (const void *)((const char *)elf + elf->e_phoff);
    uintptr_t bias = module->dlfo_link_map->l_addr;
    uint64_t identity = IDENTITY_NONE;
    for (unsigned i = 0; i < elf->e_phnum && identity == IDENTITY_NONE; i++) {
        if (segments[i].p_type != PT_NOTE)
            continue;
        const uint8_t *start = (const uint8_t *)(bias + segments[i].p_vaddr);
        struct cursor notes = {.at = start, .end = start + segments[i].p_filesz};
        if (start >= (const uint8_t *)elf && notes.end <= (const uint8_t *)module->dlfo_map_end)
            identity = hash_build_id(notes, bias);
    }
    return identity;
}
