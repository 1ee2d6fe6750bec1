#include "runtime/loader/exports.h"

#include "runtime/loader/headers.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct tables {
    Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    const Elf64_Rela *relocations;
    size_t relocation_count;
    size_t relative_count; /* these come first, and name no symbol */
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
        else if (entry->d_tag == DT_RELA)
            tables.relocations = address;
        else if (entry->d_tag == DT_RELASZ)
            tables.relocation_count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = value;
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

static const struct link_map *first_module(void)
{
    const struct link_map *first = this_library();
    while (first->l_prev)
        first = first->l_prev;
    return first;
}

struct export exports_find_earlier(const char *name)
{
    return search(first_module(), this_library(), name);
}

/* Stores into a word of a module's data, even if the loader has made it read-only since. */
static void overwrite(uintptr_t *word, uintptr_t value)
{
    struct loaded_module module = loader_module_at(word);
    const Elf64_Phdr *data = loader_segment_at(&module, PT_LOAD, word);
    const Elf64_Phdr *relro = loader_segment_at(&module, PT_GNU_RELRO, word);
    uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (uintptr_t)word & -page_bytes;
    /* The loader protects only the pages that end within that segment. */
    bool sealed =
        relro && page + page_bytes <= module.map->l_addr + relro->p_vaddr + relro->p_memsz;
    if (!data || !(data->p_flags & PF_W) ||
        (sealed && mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0))
        return;
    *word = value;
    if (sealed)
        mprotect((void *)page, 1, PROT_READ);
}

/* Code tests a weak reference to learn whether a function is there. Returns whether the module has
 * any that is still bound to this library. */
static bool unbind_weak_references(const struct link_map *module, const char *const *names,
                                   size_t count)
{
    const struct link_map *self = this_library();
    struct tables tables = read_tables(module);
    if (!tables.relocations || !tables.symbols || !tables.names)
        return false;
    bool any_left = false;
    for (size_t r = tables.relative_count; r < tables.relocation_count; r++) {
        const Elf64_Rela *relocation = &tables.relocations[r];
        const Elf64_Sym *wanted = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
        if (wanted->st_shndx != SHN_UNDEF || ELF64_ST_BIND(wanted->st_info) != STB_WEAK)
            continue;
        const char *name = tables.names + wanted->st_name;
        const Elf64_Sym *ours = find_symbol(self, name);
        uintptr_t *reference = (uintptr_t *)(module->l_addr + relocation->r_offset);
        if (!ours || *reference != self->l_addr + ours->st_value)
            continue;
        for (size_t i = 0; i < count; i++)
            if (strcmp(names[i], name) == 0)
                overwrite(reference, 0);
        any_left |= *reference != 0;
    }
    return any_left;
}

/* The loader passes over a symbol whose value is 0. This library is linked with its code on pages
 * of their own, so the table's pages are plain read-only data. */
static void hide_symbols(const char *const *names, size_t count)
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

void exports_withdraw(const char *const *names, size_t count)
{
    /* Places in the loader's list. An earlier call found nothing left to unbind between them, so
     * those modules, which are nearly all, have their relocations read only once. */
    static size_t clean_from, clean_to;
    size_t place = 0, last_bound = 0;
    if (count == 0)
        return;
    for (const struct link_map *module = first_module(); module; module = module->l_next, place++)
        if ((place < clean_from || place >= clean_to) &&
            unbind_weak_references(module, names, count))
            last_bound = place + 1;
    clean_from = last_bound;
    clean_to = place;
    hide_symbols(names, count);
}
