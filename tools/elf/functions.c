#include "tools/elf/functions.h"

#include "tools/support/memory.h"

#include <fnmatch.h>
#include <stdlib.h>

struct function_code {
    const unsigned char *bytes;
    size_t size;
};

static bool find_code(Elf *elf, const GElf_Sym *symbol, struct function_code *code)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
        return false;
    Elf_Data *data = elf_getdata(section, NULL);
    uint64_t offset = symbol->st_value - header.sh_addr;
    if (!data || !data->d_buf || offset >= data->d_size)
        return false;
    *code =
        (struct function_code){(const unsigned char *)data->d_buf + offset, data->d_size - offset};
    return true;
}

static bool read_function(Elf *elf, const GElf_Sym *symbol, const char *name, struct function *out)
{
    struct function_code code;
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || !name || !*name ||
        !find_code(elf, symbol, &code))
        return false;
    const struct language *const *language = languages;
    while (!language_pattern_matches((*language)->marks.symbols, name))
        language++;
    const struct mark_rules *rules = &(*language)->marks;
    *out = (struct function){name, *language,
                             symbol->st_value + rules->prologue_bytes(code.bytes, code.size)};
    return !language_pattern_matches(rules->never_called, name);
}

size_t functions_read(const struct binary *binary, struct function **functions)
{
    GElf_Shdr header;
    Elf_Scn *table = binary_next_section(binary->elf, NULL, ".symtab", &header);
    if (!table)
        table = binary_next_section(binary->elf, NULL, ".dynsym", &header);
    Elf_Data *symbols = table ? elf_getdata(table, NULL) : NULL;

    size_t count = 0;
    size_t capacity = 0;
    *functions = NULL;
    GElf_Sym symbol;
    for (int i = 0; symbols && symbols->d_buf && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
        GROW(*functions, capacity, count + 1);
        count += read_function(binary->elf, &symbol, name, &(*functions)[count]);
    }
    return count;
}

bool function_matches(const struct function *function, const char *pattern)
{
    if (fnmatch(pattern, function->symbol, 0) == 0)
        return true;
    const struct mark_rules *rules = &function->language->marks;
    char *name = rules->alias ? rules->alias(function->symbol) : NULL;
    bool matches = name && fnmatch(pattern, name, 0) == 0;
    free(name);
    return matches;
}
