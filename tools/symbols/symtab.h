/* The functions, or the variables, in an ELF symbol table. */
#ifndef TOOLS_SYMBOLS_SYMTAB_H
#define TOOLS_SYMBOLS_SYMTAB_H

#include <gelf.h>
#include <stdbool.h>

#include "tools/symbols/ranges.h"

enum symtab_kind { SYMTAB_FUNCTIONS, SYMTAB_OBJECTS, SYMTAB_TLS };

/* Starts as zeros, which is an empty table of functions. Set `kind` before loading another. */
struct symtab {
    enum symtab_kind kind;
    Elf *elf;
    Elf_Data *symbols;
    size_t names_section;
    struct ranges extents; /* their values index `symbols` */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. Returns false if `elf` is NULL or has no such section. */
bool symtab_load(struct symtab *symtab, Elf *elf, unsigned type);
void symtab_free(struct symtab *symtab);

/* The symbol whose extent holds the address, or NULL. The nearest one before it will not do: in a
 * stripped file that is usually another function's. */
const char *symtab_find(const struct symtab *symtab, uint64_t address);

struct symtab_extent {
    uint64_t start, bytes;
};

/* The same, and sets the symbol's extent if there is one. */
const char *symtab_find_extent(const struct symtab *symtab, uint64_t address,
                               struct symtab_extent *extent);

#endif
