/* A relocation's type is not looked at, so this serves every architecture: a word that is named for
 * a function and holds its address is an import, whatever put it there. */
#include "runtime/loader/imports.h"

#include "runtime/loader/dynamic.h"
#include "runtime/loader/exports.h"

#include <sys/auxv.h>
#include <sys/mman.h>

struct import_walk {
    struct dynamic_tables tables;
    uintptr_t bias;
    struct address_range stubs; /* where a pending import may lead; empty if none can be pending */
    void (*visit)(const struct import *import, void *context);
    void *context;
    uintptr_t open_page;
};

static void protect_again(uintptr_t *open_page)
{
    if (*open_page)
        mprotect((void *)*open_page, 1, PROT_READ);
    *open_page = 0;
}

static void visit_table(struct import_walk *walk, struct relocations table, size_t first)
{
    for (size_t i = first; table.entries && i < table.count; i++) {
        const Elf64_Rela *relocation = &table.entries[i];
        size_t index = ELF64_R_SYM(relocation->r_info);
        if (index == 0 || relocation->r_addend != 0 || relocation->r_offset % sizeof(void *) != 0)
            continue;
        const Elf64_Sym *symbol = &walk->tables.symbols[index];
        void **word = (void **)(walk->bias + relocation->r_offset);
        void *target = __atomic_load_n(word, __ATOMIC_RELAXED);
        bool is_defined = symbol->st_shndx != SHN_UNDEF;
        bool leads_to_own = is_defined && (uintptr_t)target == walk->bias + symbol->st_value;
        struct import import = {
            .name = walk->tables.names + symbol->st_name,
            .word = word,
            .target = target,
            .is_weak = !is_defined && ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
            .is_pending = range_holds(walk->stubs, (uintptr_t)target) && !leads_to_own,
            .open_page = &walk->open_page,
        };
        walk->visit(&import, walk->context);
    }
}

void imports_visit(const struct link_map *module, enum import_kinds kinds,
                   void (*visit)(const struct import *import, void *context), void *context)
{
    struct import_walk walk = {
        loader_dynamic_tables(module), module->l_addr, {0}, visit, context, 0};
    if (!walk.tables.symbols || !walk.tables.names)
        return;
    if (kinds & IMPORTS_OF_ADDRESSES)
        visit_table(&walk, walk.tables.addresses, walk.tables.relative_count);
    if (kinds & IMPORTS_OF_CALLS) {
        walk.stubs = loader_module_at(module->l_ld).range;
        visit_table(&walk, walk.tables.calls, 0);
    }
    protect_again(&walk.open_page);
}

bool import_bind(const struct import *import, void *target)
{
    struct loaded_module module = loader_module_at(import->word);
    const Elf64_Phdr *data = loader_segment_at(&module, PT_LOAD, import->word);
    const Elf64_Phdr *relro = loader_segment_at(&module, PT_GNU_RELRO, import->word);
    uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (uintptr_t)import->word & -page_bytes;
    /* The loader protects only the pages that end within that segment. */
    bool read_only =
        relro && page + page_bytes <= module.map->l_addr + relro->p_vaddr + relro->p_memsz;
    if (!data || !(data->p_flags & PF_W))
        return false;
    if (read_only && page != *import->open_page) {
        protect_again(import->open_page);
        if (mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0)
            return false;
        *import->open_page = page;
    }
    __atomic_store_n(import->word, target, __ATOMIC_RELEASE);
    return true;
}

struct routing {
    const struct link_map *module, *library;
    enum import_route route;
    import_replacement *replacement;
};

/* Whether the loader is sure to bind a pending import to the real function or to ours. A plug-in
 * may have been told to prefer its own dependencies. */
static bool binding_is_known(const struct routing *routing, struct export real, const char *name)
{
    return routing->route == IMPORTS_BYPASS || exports_is_initial(routing->module) ||
           exports_is_sole(real.module, name);
}

static void route_import(const struct import *import, void *context)
{
    const struct routing *routing = context;
    const char *name = import->name;
    void *ours = routing->replacement(routing->module, name);
    if (!ours)
        return;
    struct export real =
        routing->library ? exports_find_in(routing->library, name) : exports_find_next(name);
    void *from = routing->route == IMPORTS_INTERCEPT ? real.address : ours;
    void *to = routing->route == IMPORTS_INTERCEPT ? ours : real.address;
    if (real.address &&
        (import->is_pending ? binding_is_known(routing, real, name) : import->target == from))
        import_bind(import, to);
}

void imports_route(const struct link_map *module, enum import_route route,
                   import_replacement *replacement, const struct link_map *library)
{
    struct routing routing = {module, library, route, replacement};
    imports_visit(module, IMPORTS_ALL, route_import, &routing);
}
