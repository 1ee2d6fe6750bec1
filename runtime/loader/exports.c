#include "runtime/loader/exports.h"

#include "runtime/loader/dynamic.h"
#include "runtime/loader/headers.h"
#include "runtime/loader/imports.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* An old version of a symbol is marked hidden. It counts only where it is the module's only one,
 * which is how glibc's debugging malloc exports its functions. */
static void keep_if_better(const struct dynamic_tables *tables, uint32_t index, const char *name,
                           Elf64_Sym **best)
{
    enum { VERSION_HIDDEN = 0x8000 };
    Elf64_Sym *symbol = &tables->symbols[index];
    bool hidden = tables->versions && tables->versions[index] & VERSION_HIDDEN;
    if (symbol->st_shndx != SHN_UNDEF && !(hidden && *best) &&
        strcmp(tables->names + symbol->st_name, name) == 0)
        *best = symbol;
}

static Elf64_Sym *find_by_gnu_hash(const struct dynamic_tables *tables, const char *name)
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
            keep_if_better(tables, index, name, &best);
        index = entry & 1 ? 0 : index + 1;
    }
    return best;
}

static Elf64_Sym *find_in_tables(const struct dynamic_tables *tables, const char *name)
{
    if (!tables->symbols || !tables->names)
        return NULL;
    if (tables->gnu_hash)
        return find_by_gnu_hash(tables, name);
    /* The older kind of table is rare enough that only its count of symbols is used. */
    Elf64_Sym *best = NULL;
    for (uint32_t index = 0; tables->sysv_hash && index < tables->sysv_hash[1]; index++)
        keep_if_better(tables, index, name, &best);
    return best;
}

static Elf64_Sym *find_symbol(const struct link_map *module, const char *name)
{
    struct dynamic_tables tables = loader_dynamic_tables(module);
    return find_in_tables(&tables, name);
}

/* The modules that a program starts with are listed in the order in which they are searched. */
static struct export search(const struct link_map *module, const struct link_map *end,
                            const char *name)
{
    for (; module != end; module = module->l_next) {
        const Elf64_Sym *symbol = find_symbol(module, name);
        if (!symbol || symbol->st_value == 0)
            continue;
        void *address = (void *)(module->l_addr + symbol->st_value);
        if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
            return (struct export){address, symbol->st_size, module};
        void *(*choose)(unsigned long) = (void *(*)(unsigned long))address;
        return (struct export){choose(getauxval(AT_HWCAP)), 0, module};
    }
    return (struct export){0};
}

const struct link_map *exports_own_module(void)
{
    static const struct link_map *_Atomic self;
    if (!self)
        self = loader_module_at(exports_own_module).map;
    return self;
}

struct locked_call {
    void (*work)(const void *context);
    const void *context;
};

static int call_once_locked(struct dl_phdr_info *first, size_t size, void *argument)
{
    (void)first, (void)size;
    const struct locked_call *call = argument;
    call->work(call->context);
    return 1;
}

void exports_with_modules_locked(void (*work)(const void *context), const void *context)
{
    dl_iterate_phdr(call_once_locked, &(struct locked_call){work, context});
}

bool exports_came_late(void)
{
    static _Atomic enum { UNKNOWN, PRELOADED, LATE } how_loaded;
    if (how_loaded == UNKNOWN)
        how_loaded =
            search(exports_first_module(), exports_own_module(), "gnu_get_libc_version").address
                ? LATE
                : PRELOADED;
    return how_loaded == LATE;
}

/* Of `last` and the first module of this name, the one that is later in the list. */
static const struct link_map *extend_to(const struct link_map *last, const char *needed)
{
    bool is_beyond = false;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next) {
        if (strcmp(basename(module->l_name), basename(needed)) == 0)
            return is_beyond ? module : last;
        is_beyond |= module == last;
    }
    return last;
}

/* The list begins with the program, what was preloaded, and all that those need. */
static const struct link_map *last_initial_module(void)
{
    static const struct link_map *_Atomic known;
    if (known)
        return known;
    const struct link_map *module = exports_first_module(), *last = module;
    for (;; module = module->l_next) {
        const char *names = loader_dynamic_tables(module).names;
        for (const Elf64_Dyn *entry = module->l_ld; names && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED)
                last = extend_to(last, names + entry->d_un.d_val);
        if (module == last)
            break;
    }
    known = last;
    return last;
}

bool exports_is_initial(const struct link_map *module)
{
    const struct link_map *each = exports_first_module(), *last = last_initial_module();
    while (each != module && each != last)
        each = each->l_next;
    return each == module;
}

/* A library that came late searches only the modules that the program started with. Those cannot
 * be unloaded, so their part of the list never changes. */
struct export exports_find_next(const char *name)
{
    if (!exports_came_late())
        return search(exports_own_module()->l_next, NULL, name);
    const struct link_map *last = last_initial_module();
    struct export found = search(exports_first_module(), last, name);
    return found.address ? found : exports_find_in(last, name);
}

struct address_range exports_libc(void)
{
    return loader_module_at(exports_find_next("gnu_get_libc_version").address).range;
}

const struct link_map *exports_first_module(void)
{
    static const struct link_map *_Atomic program;
    if (!program) {
        const struct link_map *first = exports_own_module();
        while (first->l_prev)
            first = first->l_prev;
        program = first;
    }
    return program;
}

struct export exports_find_earlier(const char *name)
{
    const struct link_map *program = exports_first_module();
    return search(program, exports_came_late() ? program->l_next : exports_own_module(), name);
}

struct export exports_find_in(const struct link_map *module, const char *name)
{
    return search(module, module->l_next, name);
}

struct export exports_find_own(const char *name)
{
    return exports_find_in(exports_own_module(), name);
}

bool exports_is_sole(const struct link_map *definer, const char *name)
{
    const struct link_map *self = exports_own_module();
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        if (module != definer && module != self && find_symbol(module, name))
            return false;
    return true;
}

struct withdrawal {
    const char *const *names;
    size_t count;
    struct address_range library; /* this one */
    bool any_left; /* the module has a weak reference that is still bound to this library */
};

/* Code tests a weak reference to learn whether a function is there. */
static void unbind_if_weak(const struct import *import, void *context)
{
    struct withdrawal *withdrawal = context;
    if (!import->is_weak || !range_holds(withdrawal->library, (uintptr_t)import->target) ||
        import->target != exports_find_own(import->name).address)
        return;
    for (size_t i = 0; i < withdrawal->count; i++)
        if (strcmp(withdrawal->names[i], import->name) == 0 && import_bind(import, NULL))
            return;
    withdrawal->any_left = true;
}

static bool unbind_weak_references(const struct link_map *module, const char *const *names,
                                   size_t count)
{
    struct withdrawal withdrawal = {names, count, loader_module_at(exports_own_module).range,
                                    false};
    imports_visit(module, IMPORTS_OF_ADDRESSES, unbind_if_weak, &withdrawal);
    return withdrawal.any_left;
}

/* The loader ignores a symbol whose value is 0. This library is linked with its code on pages
 * of their own, so the table's pages are plain read-only data. */
static void hide_symbols(const char *const *names, size_t count)
{
    struct loaded_module self = loader_module_at(exports_own_module);
    struct dynamic_tables tables = loader_dynamic_tables(self.map);
    const Elf64_Phdr *segment = loader_segment_at(&self, PT_LOAD, tables.symbols);
    if (!segment)
        return;
    char *start = (char *)((self.map->l_addr + segment->p_vaddr) & -getauxval(AT_PAGESZ));
    size_t bytes = (char *)(self.map->l_addr + segment->p_vaddr + segment->p_memsz) - start;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = find_in_tables(&tables, names[i]);
        if (symbol)
            symbol->st_value = 0;
    }
    mprotect(start, bytes, PROT_READ);
}

void exports_withdraw(const char *const *names, size_t count)
{
    /* Positions in the loader's list. An earlier call found nothing left to unbind between them, so
     * those modules, which are nearly all, have their relocations read only once. */
    static size_t clean_from, clean_to;
    size_t place = 0, last_bound = 0;
    if (count == 0)
        return;
    /* Nothing has been bound to a library that is only now being loaded. */
    for (const struct link_map *module = exports_first_module(); module && !exports_came_late();
         module = module->l_next, place++)
        if ((place < clean_from || place >= clean_to) &&
            unbind_weak_references(module, names, count))
            last_bound = place + 1;
    clean_from = last_bound;
    clean_to = place;
    hide_symbols(names, count);
}
