#include "tools/paths/names/debug_modules.h"

#include "tools/paths/names/dwarf_index.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

const char *debug_modules_keep(struct debug_modules *modules, char *text)
{
    const char *kept = intern_text(&modules->texts, text);
    free(text);
    return kept;
}

void debug_modules_list(struct debug_modules *modules, struct target *target, bool debuginfod)
{
    *modules = (struct debug_modules){
        .target = target,
        .symbols =
            symbols_create(&(struct symbols_options){.debuginfod = debuginfod, .variables = true}),
        .items = must_alloc(target->modules->count, sizeof *modules->items),
        .count = target->modules->count,
    };
    for (size_t i = 0; i < modules->count; i++)
        modules->items[i].mapped = &target->modules->items[i];
}

void debug_modules_free(struct debug_modules *modules)
{
    for (struct debug_module *it = modules->items; it < modules->items + modules->count; it++) {
        dwarf_index_free(it->index);
        free(it->tls);
        symtab_free(&it->objects);
        symtab_free(&it->tls_objects);
    }
    free(modules->items);
    symbols_destroy(modules->symbols);
    interner_free(&modules->texts);
}

void debug_modules_open(struct debug_module *module)
{
    if (module->end || module->mapped->path[0] != '/' ||
        !(module->elf = module_elf(module->mapped, &module->bias)))
        return;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++) {
        if (segment.p_type == PT_TLS)
            module->tls_bytes = segment.p_memsz;
        if (segment.p_type == PT_LOAD)
            module->end = MAX(module->end, module->bias + segment.p_vaddr + segment.p_memsz);
    }
}

static void load_objects(struct symtab *symtab, enum symtab_kind kind, Elf *file, Elf *debug_file)
{
    symtab->kind = kind;
    if (!symtab_load(symtab, file, SHT_SYMTAB) && !symtab_load(symtab, debug_file, SHT_SYMTAB))
        symtab_load(symtab, file, SHT_DYNSYM);
}

void debug_modules_load(struct debug_modules *modules, struct debug_module *module)
{
    if (module->symbols)
        return;
    module->symbols = module_debug_symbols(module->mapped, modules->symbols);
    struct symbols_sources sources = symbols_module_sources(module->symbols);
    module->debuginfo = sources.debuginfo;
    load_objects(&module->objects, SYMTAB_OBJECTS, module->elf, sources.debug_file->elf);
    load_objects(&module->tls_objects, SYMTAB_TLS, module->elf, sources.debug_file->elf);
}

/* A module's .bss goes on past its last mapping, so this takes the last module that begins below.
 */
struct debug_module *debug_modules_at(struct debug_modules *modules, uint64_t address)
{
    const struct modules *list = modules->target->modules;
    const struct module *above = SPAN_ABOVE(list->items, list->count, address);
    size_t end =
        above ? (size_t)(above - list->items) + (above->span.start <= address) : list->count;
    if (end == 0)
        return NULL;
    struct debug_module *module = &modules->items[end - 1];
    debug_modules_open(module);
    if (address >= module->end)
        return NULL;
    debug_modules_load(modules, module);
    return module;
}
