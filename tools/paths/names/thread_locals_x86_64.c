/* Where a module's variables are for a thread. The loader has written that into the module's own
 * table of addresses, as its relocations asked: either a distance from the thread pointer, or the
 * module's number in each thread's vector of blocks. Modules of other processors have neither. */
#include "tools/paths/names/debug_modules.h"

#include "tools/support/memory.h"

/* The vector is the second word at the thread pointer, and its length is in the entry before it. */
enum { VECTOR_AT = 8, VECTOR_ENTRY_BYTES = 16, NUMBER_OF_PROGRAM = 1 };

struct tls_place {
    uint64_t distance, number; /* 0 if unknown */
};

static void read_relocations(const struct debug_modules *modules, const struct debug_module *module,
                             Elf_Scn *section, Elf_Data *symbols)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info), index = GELF_R_SYM(entry.r_info);
        GElf_Sym symbol;
        if ((type != R_X86_64_DTPMOD64 && type != R_X86_64_TPOFF64) ||
            !gelf_getsym(symbols, (int)index, &symbol) ||
            (index != 0 && symbol.st_shndx == SHN_UNDEF))
            continue;
        uint64_t word = target_word(modules->target, module->bias + entry.r_offset);
        if (type == R_X86_64_DTPMOD64)
            module->tls->number = word;
        else if (word)
            module->tls->distance = word - symbol.st_value - entry.r_addend;
        if (index == 0) /* another module may have taken a name over */
            return;
    }
}

static void find_place(const struct debug_modules *modules, struct debug_module *module)
{
    module->tls = must_alloc(1, sizeof *module->tls);
    GElf_Ehdr file;
    if (!gelf_getehdr(module->elf, &file) || file.e_machine != EM_X86_64)
        return;
    if (module_is_program(module->mapped)) {
        module->tls->number = NUMBER_OF_PROGRAM;
        return;
    }
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            read_relocations(modules, module, section,
                             elf_getdata(elf_getscn(module->elf, header.sh_link), NULL));
}

/* Returns 0 if the thread has no block for the module. */
static uint64_t block_of(const struct debug_modules *modules, const struct tls_place *place,
                         uint64_t thread_pointer)
{
    if (place->distance)
        return thread_pointer + place->distance;
    uint64_t vector = target_word(modules->target, thread_pointer + VECTOR_AT);
    if (place->number == 0 ||
        place->number > target_word(modules->target, vector - VECTOR_ENTRY_BYTES))
        return 0;
    return target_word(modules->target, vector + place->number * VECTOR_ENTRY_BYTES);
}

struct span thread_locals_of(struct debug_modules *modules, struct debug_module *module,
                             uint64_t thread_pointer)
{
    debug_modules_open(module);
    if (module->tls_bytes == 0)
        return (struct span){0};
    if (!module->tls)
        find_place(modules, module);
    uint64_t block = block_of(modules, module->tls, thread_pointer);
    return (struct span){block, block ? block + module->tls_bytes : 0};
}

struct debug_module *thread_locals_find(struct debug_modules *modules, uint64_t thread_pointer,
                                        uint64_t address, uint64_t *offset)
{
    for (struct debug_module *it = modules->items; it < modules->items + modules->count; it++) {
        struct span variables = thread_locals_of(modules, it, thread_pointer);
        if (span_holds(variables, address)) {
            debug_modules_load(modules, it);
            *offset = address - variables.start;
            return it;
        }
    }
    return NULL;
}
