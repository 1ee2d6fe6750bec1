/* The tables that a loaded module's dynamic section points to. */
#ifndef RUNTIME_LOADER_DYNAMIC_H
#define RUNTIME_LOADER_DYNAMIC_H

#include <link.h>
#include <stddef.h>

struct relocations {
    const Elf64_Rela *entries;
    size_t count;
};

/* What the module lacks is NULL. */
struct dynamic_tables {
    Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    struct relocations addresses; /* the loader applies these at once */
    size_t relative_count;        /* these come first in `addresses`, and name no symbol */
    struct relocations calls;     /* it may leave each of these until the first call */
};

struct dynamic_tables loader_dynamic_tables(const struct link_map *module);

#endif
