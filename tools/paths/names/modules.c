#include "tools/paths/names/modules.h"

#include "tools/paths/names/dwarf_index.h"
#include "tools/support/areas.h"
#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"
#include "tools/target/mapped_files.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

const char *modules_keep(struct modules *modules, char *text)
{
    const char *kept = intern_text(&modules->texts, text);
    free(text);
    return kept;
}

/* Returns 0 if it cannot be read. */
static uint64_t entry_point_of(pid_t pid)
{
    char *path = must_format("/proc/%d/auxv", (int)pid);
    FILE *file = fopen(path, "re");
    free(path);
    uint64_t pair[2], entry = 0;
    while (file && fread(pair, sizeof pair, 1, file) == 1)
        if (pair[0] == AT_ENTRY)
            entry = pair[1];
    if (file)
        fclose(file);
    return entry;
}

void modules_list(struct modules *modules, const struct heap_reader *reader, bool debuginfod)
{
    *modules = (struct modules){
        .reader = reader,
        .symbols =
            symbols_create(&(struct symbols_options){.debuginfod = debuginfod, .variables = true}),
        .files = must_alloc(1, sizeof *modules->files),
    };
    uint64_t entry = entry_point_of(reader->pid), inode = 0;
    size_t capacity = 0;
    struct areas areas = areas_of_process(reader->pid);
    for (struct area area; areas_next(&areas, &area);) {
        if (area.inode == 0)
            continue;
        if (area.inode != inode) {
            modules->items =
                must_grow(modules->items, &capacity, ++modules->count, sizeof *modules->items);
            modules->items[modules->count - 1] = (struct module){
                .path = intern_text(&modules->texts, area.name), .start = area.start};
            inode = area.inode;
        }
        struct module *module = &modules->items[modules->count - 1];
        module->code = area.is_executable ? area.start : module->code;
        module->is_program |= area.start <= entry && entry < area.end;
    }
    areas_close(&areas);
}

void modules_free(struct modules *modules)
{
    for (struct module *it = modules->items; it < modules->items + modules->count; it++) {
        dwarf_cfi_end(it->cfi);
        dwarf_index_free(it->index);
        free(it->tls);
        symtab_free(&it->objects);
        symtab_free(&it->tls_objects);
        elf_file_close(&it->file);
    }
    free(modules->items);
    free(modules->files);
    symbols_destroy(modules->symbols);
    interner_free(&modules->texts);
}

void modules_open(struct modules *modules, struct module *module)
{
    if (module->is_open || !module->code)
        return;
    module->is_open = true;
    mapped_files_take(modules->files, modules->reader->pid, module->code, module->path,
                      (struct build_id){0}, &module->file);
    module->elf = module->file.elf;
    GElf_Phdr segment;
    for (int i = 0; module->elf && gelf_getphdr(module->elf, i, &segment); i++) {
        if (segment.p_type == PT_TLS)
            module->tls_bytes = segment.p_memsz;
        if (segment.p_type != PT_LOAD)
            continue;
        if (module->end == 0)
            module->bias = module->start - (segment.p_vaddr & -(uint64_t)getpagesize());
        module->end = MAX(module->end, module->bias + segment.p_vaddr + segment.p_memsz);
    }
}

static void load_objects(struct symtab *symtab, enum symtab_kind kind, Elf *file, Elf *debug_file)
{
    symtab->kind = kind;
    if (!symtab_load(symtab, file, SHT_SYMTAB) && !symtab_load(symtab, debug_file, SHT_SYMTAB))
        symtab_load(symtab, file, SHT_DYNSYM);
}

void modules_load(struct modules *modules, struct module *module)
{
    if (module->symbols || !module->elf)
        return;
    struct build_id id = elf_file_build_id(&module->file);
    module->symbols =
        symbols_module_in_file(modules->symbols, module->path, id.bytes, id.size, &module->file);
    struct symbols_sources sources = symbols_module_sources(module->symbols);
    module->elf = sources.file->elf; /* another, if the file is loaded twice */
    module->debuginfo = sources.debuginfo;
    load_objects(&module->objects, SYMTAB_OBJECTS, module->elf, sources.debug_file->elf);
    load_objects(&module->tls_objects, SYMTAB_TLS, module->elf, sources.debug_file->elf);
}

struct module *modules_at(struct modules *modules, uint64_t address)
{
    size_t low = 0, high = modules->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (modules->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    struct module *module = &modules->items[low - 1];
    modules_open(modules, module);
    if (address >= module->end)
        return NULL;
    modules_load(modules, module);
    return module;
}
