/* A relocation's type is not looked at, so this serves every architecture: a word that is named for
 * a function and holds its address is an import, whatever put it there. */
#include "runtime/loader/imports.h"

#include "runtime/loader/dynamic.h"

#include <sys/auxv.h>
#include <sys/mman.h>

struct walk {
    struct dynamic_tables tables;
    uintptr_t bias;
    struct extent stubs; /* where a pending import may lead; empty if none can be pending */
    void (*visit)(const struct import *import, void *context);
    void *context;
    uintptr_t open_page;
};

static void seal(uintptr_t *open_page)
{
    if (*open_page)
        mprotect((void *)*open_page, 1, PROT_READ);
    *open_page = 0;
}

static void visit_table(struct walk *walk, struct relocations table, size_t first)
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
            .is_pending = extent_holds(walk->stubs, (uintptr_t)target) && !leads_to_own,
            .open_page = &walk->open_page,
        };
        walk->visit(&import, walk->context);
    }
}

void imports_visit(const struct link_map *module, enum import_kinds kinds,
                   void (*visit)(const struct import *import, void *context), void *context)
{
    struct walk walk = {loader_dynamic_tables(module), module->l_addr, {0}, visit, context, 0};
    if (!walk.tables.symbols || !walk.tables.names)
        return;
    if (kinds & IMPORTS_OF_ADDRESSES)
        visit_table(&walk, walk.tables.addresses, walk.tables.relative_count);
    if (kinds & IMPORTS_OF_CALLS) {
        walk.stubs = loader_module_at(module->l_ld).extent;
        visit_table(&walk, walk.tables.calls, 0);
    }
    seal(&walk.open_page);
}

bool import_bind(const struct import *import, void *target)
{
    struct loaded_module module = loader_module_at(import->word);
    const Elf64_Phdr *data = loader_segment_at(&module, PT_LOAD, import->word);
    const Elf64_Phdr *relro = loader_segment_at(&module, PT_GNU_RELRO, import->word);
    uintptr_t page_bytes = getauxval(AT_PAGESZ), page = (uintptr_t)import->word & -page_bytes;
    /* The loader protects only the pages that end within that segment. */
    bool sealed =
        relro && page + page_bytes <= module.map->l_addr + relro->p_vaddr + relro->p_memsz;
    if (!data || !(data->p_flags & PF_W))
        return false;
    if (sealed && page != *import->open_page) {
        seal(import->open_page);
        if (mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0)
            return false;
        *import->open_page = page;
    }
    __atomic_store_n(import->word, target, __ATOMIC_RELEASE);
    return true;
}

static void redirect(const struct import *import, void *context)
{
    import_router **route = context;
    struct redirection way = (*route)(import->name);
    if (way.from && way.to && (import->is_pending ? way.pending_too : import->target == way.from))
        import_bind(import, way.to);
}

void imports_redirect(const struct link_map *module, import_router *route)
{
    imports_visit(module, IMPORTS_ALL, redirect, &route);
}

struct restoration {
    import_router *route;
    struct extent library; /* this one, which spares most imports the look at their names */
};

static void restore(const struct import *import, void *context)
{
    const struct restoration *restoration = context;
    if (!extent_holds(restoration->library, (uintptr_t)import->target))
        return;
    struct redirection way = restoration->route(import->name);
    if (way.from && way.to && import->target == way.to)
        import_bind(import, way.from);
}

void imports_restore(const struct link_map *module, import_router *route)
{
    imports_visit(module, IMPORTS_ALL, restore,
                  &(struct restoration){route, loader_module_at(restore).extent});
}
