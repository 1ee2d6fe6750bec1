#include "tools/symbols/symtab.h"

#include <string.h>

/* Ranges cannot start at 0, where a thread's first variable is. */
static uint64_t shift_of(const struct symtab *symtab)
{
    return symtab->kind == SYMTAB_TLS;
}

static bool is_of_kind(const GElf_Sym *symbol, enum symtab_kind kind)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (kind == SYMTAB_FUNCTIONS)
        return type == STT_FUNC || type == STT_NOTYPE;
    return type == (kind == SYMTAB_TLS ? STT_TLS : STT_OBJECT);
}

static void add_extents(struct symtab *symtab)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symtab->symbols, i, &symbol); i++) {
        uint64_t start = symbol.st_value + shift_of(symtab);
        if (is_of_kind(&symbol, symtab->kind) && symbol.st_shndx != SHN_UNDEF)
            ranges_add(&symtab->extents, start, start + symbol.st_size, i);
    }
    ranges_sort(&symtab->extents);
}

bool symtab_load(struct symtab *symtab, Elf *elf, unsigned type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        symtab->elf = elf;
        symtab->symbols = elf_getdata(section, NULL);
        symtab->names_section = header.sh_link;
        add_extents(symtab);
        return true;
    }
    return false;
}

void symtab_free(struct symtab *symtab)
{
    ranges_free(&symtab->extents);
}

/* Of a function's aliases, the one that its callers write ranks lowest: `fopen` comes before
 * `fopen64`, `_IO_fopen` and `__GI_fopen`. */
static uint64_t alias_rank(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    return is_local << 48 | strspn(name, "_") << 32 | strcspn(name, "@");
}

const char *symtab_find_extent(const struct symtab *symtab, uint64_t address,
                               struct symtab_extent *extent)
{
    address += shift_of(symtab);
    const char *best = NULL;
    uint64_t best_rank = UINT64_MAX;
    const struct range *first = ranges_find(&symtab->extents, address, NULL);
    for (const struct range *alias = first; alias && alias->start == first->start;
         alias = ranges_find(&symtab->extents, address, alias)) {
        GElf_Sym symbol;
        gelf_getsym(symtab->symbols, alias->value, &symbol);
        const char *name = elf_strptr(symtab->elf, symtab->names_section, symbol.st_name);
        if (name && name[0] && alias_rank(&symbol, name) < best_rank) {
            best = name;
            *extent = (struct symtab_extent){symbol.st_value, symbol.st_size};
            best_rank = alias_rank(&symbol, name);
        }
    }
    return best;
}

const char *symtab_find(const struct symtab *symtab, uint64_t address)
{
    return symtab_find_extent(symtab, address, &(struct symtab_extent){0});
}
