#include "tools/symbols/symtab.h"

#include <string.h>

static void add_functions(struct symtab *symtab)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symtab->symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_NOTYPE) && symbol.st_shndx != SHN_UNDEF)
            ranges_add(&symtab->functions, symbol.st_value, symbol.st_value + symbol.st_size, i);
    }
    ranges_sort(&symtab->functions);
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
        add_functions(symtab);
        return true;
    }
    return false;
}

void symtab_free(struct symtab *symtab)
{
    ranges_free(&symtab->functions);
}

/* Of a function's aliases, the one that its callers write ranks lowest: `fopen` comes before
 * `fopen64`, `_IO_fopen` and `__GI_fopen`. */
static uint64_t alias_rank(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    return is_local << 48 | strspn(name, "_") << 32 | strcspn(name, "@");
}

const char *symtab_find(const struct symtab *symtab, uint64_t address)
{
    const char *best = NULL;
    uint64_t best_rank = UINT64_MAX;
    const struct range *first = ranges_find(&symtab->functions, address, NULL);
    for (const struct range *alias = first; alias && alias->start == first->start;
         alias = ranges_find(&symtab->functions, address, alias)) {
        GElf_Sym symbol;
        gelf_getsym(symtab->symbols, alias->value, &symbol);
        const char *name = elf_strptr(symtab->elf, symtab->names_section, symbol.st_name);
        if (name && name[0] && alias_rank(&symbol, name) < best_rank) {
            best = name;
            best_rank = alias_rank(&symbol, name);
        }
    }
    return best;
}
