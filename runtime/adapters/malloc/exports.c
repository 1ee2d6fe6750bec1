#include "runtime/adapters/malloc/exports.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct tables {
    Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

static struct tables read_tables(const struct link_map *module)
{
    struct tables tables = {0};
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the bias already, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        void *address = (void *)(value < module->l_addr ? module->l_addr + value : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = address;
    }
    return tables;
}

/* An old version of a symbol is marked hidden. It counts only where it is the module's only one,
 * which is how glibc's debugging malloc exports its functions. */
static void consider(const struct tables *tables, uint32_t index, const char *name,
                     Elf64_Sym **best)
{
    enum { VERSION_HIDDEN = 0x8000 };
    Elf64_Sym *symbol = &tables->symbols[index];
    bool hidden = tables->versions && tables->versions[index] & VERSION_HIDDEN;
    if (symbol->st_shndx != SHN_UNDEF && !(hidden && *best) &&
        strcmp(tables->names + symbol->st_name, name) == 0)
        *best = symbol;
}

static Elf64_Sym *find_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * tables->gnu_hash[2];
    const uint32_t *hashes = buckets + bucket_count;

    Elf64_Sym *best = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index != 0;) {
        uint32_t entry = hashes[index - first_hashed];
        if ((entry | 1) == (hash | 1))
            consider(tables, index, name, &best);
        index = entry & 1 ? 0 : index + 1;
    }
    return best;
}

static Elf64_Sym *find_symbol(const struct link_map *module, const char *name)
{
    struct tables tables = read_tables(module);
    if (!tables.symbols || !tables.names)
        return NULL;
    if (tables.gnu_hash)
        return find_by_gnu_hash(&tables, name);
    /* The older kind of table is rare enough that only its count of symbols is used. */
    Elf64_Sym *best = NULL;
    for (uint32_t index = 0; tables.sysv_hash && index < tables.sysv_hash[1]; index++)
        consider(&tables, index, name, &best);
    return best;
}

/* The modules that a program starts with are listed in the order in which they are searched. */
static struct export search(const struct link_map *module, const struct link_map *end,
                            const char *name)
{
    for (; module != end; module = module->l_next) {
        const Elf64_Sym *symbol = find_symbol(module, name);
        if (!symbol)
            continue;
        void *address = (void *)(module->l_addr + symbol->st_value);
        if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
            return (struct export){address, symbol->st_size, module};
        void *(*choose)(unsigned long) = (void *(*)(unsigned long))address;
        return (struct export){choose(getauxval(AT_HWCAP)), 0, module};
    }
    return (struct export){0};
}

static const struct link_map *this_library(void)
{
    struct dl_find_object found;
    _dl_find_object((void *)this_library, &found);
    return found.dlfo_link_map;
}

struct export exports_find_next(const char *name)
{
    return search(this_library()->l_next, NULL, name);
}

struct export exports_find_earlier(const char *name)
{
    const struct link_map *first = this_library();
    while (first->l_prev)
        first = first->l_prev;
    return search(first, this_library(), name);
}

/* The loader passes over a symbol whose value is 0. This library is linked with its code on pages
 * of their own, so the table's pages are plain read-only data. */
void exports_withdraw(const char *const *names, size_t count)
{
    const struct link_map *self = this_library();
    Elf64_Sym *table = read_tables(self).symbols, *last = table;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = find_symbol(self, names[i]);
        if (symbol && symbol > last)
            last = symbol;
    }
    char *start = (char *)((uintptr_t)table & -getauxval(AT_PAGESZ));
    size_t bytes = (char *)(last + 1) - start;
    if (last == table || mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = find_symbol(self, names[i]);
        if (symbol)
            symbol->st_value = 0;
    }
    mprotect(start, bytes, PROT_READ);
}
