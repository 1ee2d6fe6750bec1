#include "tools/target/modules.h"

#include "channel/handshake.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

/* A module's writable data comes last, so the file's first page after that begins a second load. */
static bool continues_module(const struct area *previous, const struct area *area)
{
    return previous && area->inode == previous->inode && area->device == previous->device &&
           !(area->offset == 0 && previous->is_writable && !area->is_writable);
}

static void group_mappings(struct modules *modules)
{
    modules->items =
        must_realloc(modules->items, modules->mappings.count + 1, sizeof(struct module));
    modules->count = 0;
    const struct area *previous = NULL;
    for (size_t i = 0; i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        if (area->name[0] != '/' && strcmp(area->name, "[vdso]") != 0)
            continue;
        if (!continues_module(previous, area))
            modules->items[modules->count++] = (struct module){
                .span.start = area->span.start, .path = area->name, .list = modules};
        struct module *module = &modules->items[modules->count - 1];
        module->span.end = area->span.end;
        if (area->is_executable && !module->code)
            module->code = area;
        previous = area;
    }
}

static struct module *find_program(const struct modules *modules)
{
    char *path = proc_link(modules->pid, "exe"), *remark = path ? strstr(path, " (deleted)") : NULL;
    if (remark)
        *remark = '\0';
    struct module *program = NULL;
    for (size_t i = 0; path && !program && i < modules->count; i++)
        if (modules->items[i].code && strcmp(modules->items[i].path, path) == 0)
            program = &modules->items[i];
    free(path);
    return program;
}

/* libdw keeps what it has read of a module that is reported with the same name and addresses. */
static void report_to_dwfl(struct modules *modules)
{
    dwfl_report_begin(modules->dwfl);
    for (struct module *it = modules->items; it < modules->items + modules->count; it++) {
        void **context;
        if (it->code)
            it->dwfl = dwfl_report_module(modules->dwfl, it->path, it->span.start, it->span.end);
        if (dwfl_module_info(it->dwfl, &context, NULL, NULL, NULL, NULL, NULL, NULL))
            *context = it;
    }
    dwfl_report_end(modules->dwfl, NULL, NULL);
}

bool module_is_libc(const struct module *module)
{
    return text_starts_with(basename(module->path), "libc.so.6");
}

/* dlmopen() loads further copies. The program's own is in the loader's first list. */
static struct module *find_libc(const struct modules *modules)
{
    enum { MOST_LINKS = 4096 };
    struct module *lowest = modules_named(modules, "libc.so.6");
    bool has_copy = false;
    for (struct module *it = lowest; lowest && ++it < modules->items + modules->count;)
        has_copy |= it->code && module_is_libc(it);
    struct r_debug debug;
    if (!has_copy ||
        !proc_read(modules->pid, module_symbol(modules->loader, "_r_debug"), &debug, sizeof debug))
        return lowest;
    struct link_map link = {.l_next = debug.r_map};
    for (int i = 0;
         i < MOST_LINKS && proc_read(modules->pid, (uintptr_t)link.l_next, &link, sizeof link);
         i++) {
        struct module *module = modules_at(modules, (uintptr_t)link.l_ld);
        if (module && module_is_libc(module))
            return module;
    }
    return lowest;
}

void modules_refresh(struct modules *modules)
{
    area_list_free(&modules->mappings);
    modules->mappings = proc_mappings(modules->pid);
    group_mappings(modules);
    modules->program = find_program(modules);
    modules->loader = modules_named(modules, "ld-linux");
    if (modules->dwfl)
        report_to_dwfl(modules);
    modules->libc = find_libc(modules);
}

struct modules *modules_open(pid_t pid)
{
    struct modules *modules = must_alloc(1, sizeof *modules);
    modules->pid = pid;
    modules_refresh(modules);
    if (modules->mappings.count == 0 && (modules->pid = proc_living_thread(pid)))
        modules_refresh(modules);
    if (modules->mappings.count > 0)
        return modules;
    /* The search for the program has failed too, and for the same reason as the map. */
    int error = modules->pid && (errno == EACCES || errno == EPERM) ? errno : ESRCH;
    modules_close(modules);
    errno = error;
    return NULL;
}

struct modules *modules_of_mappings(struct area_list mappings, uint64_t entry)
{
    struct modules *modules = must_alloc(1, sizeof *modules);
    modules->mappings = mappings;
    group_mappings(modules);
    modules->program = modules_at(modules, entry);
    modules->libc = modules_named(modules, "libc.so.6");
    modules->loader = modules_named(modules, "ld-linux");
    return modules;
}

void modules_close(struct modules *modules)
{
    if (!modules)
        return;
    dwfl_end(modules->dwfl);
    area_list_free(&modules->mappings);
    free(modules->items);
    free(modules);
}

struct module *modules_at(const struct modules *modules, uint64_t address)
{
    struct module *module = SPAN_FIND(modules->items, modules->count, address);
    return module && module->code ? module : NULL;
}

struct module *modules_named(const struct modules *modules, const char *prefix)
{
    for (size_t i = 0; i < modules->count; i++)
        if (modules->items[i].code && text_starts_with(basename(modules->items[i].path), prefix))
            return &modules->items[i];
    return NULL;
}

struct module *modules_memgc(const struct modules *modules)
{
    for (size_t i = 0; i < modules->count; i++)
        if (modules->items[i].code && strstr(modules->items[i].path, PRELOAD_NAME))
            return &modules->items[i];
    return NULL;
}

/* Devices are not compared, since btrfs and overlayfs give the map another one. */
static bool leads_to(const char *path, const struct area *area)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == area->inode;
}

/* Returns `path` if it leads to the area's file. Otherwise frees it, and returns NULL. */
static char *try_path(const struct area *area, char *path)
{
    if (leads_to(path, area))
        return path;
    free(path);
    return NULL;
}

/* A file that was never on disk is mapped from a descriptor, which the program often keeps. */
static char *try_descriptors(pid_t pid, const struct area *area)
{
    char *folder_path = proc_path(pid, "fd"), *found = NULL;
    DIR *folder = opendir(folder_path);
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        /* The link's text is read first, since stat() can block on a remote file. */
        char link[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) > 0 &&
            text_starts_with(link, area->name))
            found = try_path(area, must_format("%s/%s", folder_path, entry->d_name));
    }
    if (folder)
        closedir(folder);
    free(folder_path);
    return found;
}

/* map_files always leads to the right file, but only root may follow it. The plain path comes last,
 * for a process that has just ended. */
char *area_locate(pid_t pid, const struct area *area)
{
    char *path = proc_mapping_path(pid, area->span.start, area->span.end);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return path;
    free(path);
    if ((path = try_path(area, proc_root_path(pid, area->name))) ||
        (path = try_path(area, proc_path(pid, "exe"))))
        return path;
    return area->is_deleted ? try_descriptors(pid, area) : try_path(area, must_strdup(area->name));
}

char *module_locate(const struct module *module)
{
    return area_locate(module->list->pid, module->code);
}

void module_open_file(const struct module *module, struct elf_file *file)
{
    char *path = module_locate(module);
    *file = (struct elf_file){0};
    if (path && !elf_file_open_as(file, path, module->path) && !module->code->is_deleted &&
        !leads_to(module->path, module->code))
        file->seen_by = module->list->pid;
    elf_file_detach(file);
    free(path);
}

struct symbols_module *module_debug_symbols(const struct module *module, struct symbols *symbols)
{
    struct elf_file file;
    module_open_file(module, &file);
    struct build_id id = elf_file_build_id(&file);
    return symbols_module_in_file(symbols, module->path, id.bytes, id.size, &file);
}

static int find_elf(Dwfl_Module *dwfl, void **context, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    (void)name;
    const struct module *module = *context;
    struct elf_file file;
    module_open_file(module, &file);
    *elf = file.elf;
    file.elf = NULL;
    elf_file_close(&file);
    if (*elf)
        return -1; /* no descriptor */
    /* libdw reads a module with a name of this form from that process's memory. */
    char in_memory[32];
    snprintf(in_memory, sizeof in_memory, "[vdso: %d]", module->list->pid);
    return dwfl_linux_proc_find_elf(dwfl, context, in_memory, base, file_name, elf);
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
                              Dwarf_Addr base, const char *file, const char *link, GElf_Word crc,
                              char **debug_file)
{
    (void)module, (void)context, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *debug_file = NULL;
    return -1;
}

Dwfl *modules_dwfl(struct modules *modules)
{
    static const Dwfl_Callbacks callbacks = {find_elf, find_no_debug_file, NULL, NULL};
    if (!modules->dwfl) {
        modules->dwfl = must(dwfl_begin(&callbacks));
        report_to_dwfl(modules);
    }
    return modules->dwfl;
}

Elf *module_elf(struct module *module, uint64_t *bias)
{
    return module && modules_dwfl(module->list) ? dwfl_module_getelf(module->dwfl, bias) : NULL;
}

struct span module_symbol_span(struct module *module, const char *name)
{
    if (!module_elf(module, &(uint64_t){0}))
        return (struct span){0};
    Dwfl_Module *dwfl = module->dwfl;
    int count = dwfl_module_getsymtab(dwfl);
    size_t length = strlen(name);
    for (int i = dwfl_module_getsymtab_first_global(dwfl); i >= 0 && i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found = dwfl_module_getsym_info(dwfl, i, &symbol, &address, NULL, NULL, NULL);
        /* A full symbol table has the version after the name. */
        if (found && symbol.st_shndx != SHN_UNDEF && strncmp(found, name, length) == 0 &&
            (found[length] == '\0' || found[length] == '@')) {
            uint64_t start = GELF_ST_TYPE(symbol.st_info) == STT_TLS ? symbol.st_value : address;
            return (struct span){start, start + symbol.st_size};
        }
    }
    return (struct span){0};
}

bool module_imports(struct module *module, const char *name)
{
    Elf *elf = module_elf(module, &(uint64_t){0});
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++)
            if (symbol.st_shndx == SHN_UNDEF &&
                strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
                return true;
    }
    return false;
}

static bool is_relocation_of(Elf *elf, const GElf_Shdr *section, const GElf_Rela *relocation,
                             const char *name)
{
    Elf_Scn *symbols = elf_getscn(elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    return gelf_getshdr(symbols, &header) &&
           gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol) &&
           strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name) == 0;
}

uint64_t module_lazy_slot(struct module *module, const char *name)
{
    uint64_t bias = 0, slot = 0;
    Elf *elf = module_elf(module, &bias);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(table, i, &relocation); i++) {
            if (!is_relocation_of(elf, &header, &relocation, name))
                continue;
            if (GELF_R_TYPE(relocation.r_info) != R_X86_64_JUMP_SLOT)
                return 0;
            slot = bias + relocation.r_offset;
        }
    }
    return slot;
}

uint64_t module_symbol(struct module *module, const char *name)
{
    return module_symbol_span(module, name).start;
}
