/* The modules of another process: its program, its libraries, the vDSO, and any other mapped file.
 *
 * The list comes from the process's map alone, so it is cheap and stops nothing. A module's file is
 * opened, and its symbols and DWARF are read, when they are first asked for.
 */
#ifndef TOOLS_TARGET_MODULES_H
#define TOOLS_TARGET_MODULES_H

#include "tools/support/spans.h"
#include "tools/symbols/debug_files.h"
#include "tools/symbols/symbols.h"
#include "tools/target/proc.h"

#include <elfutils/libdwfl.h>

struct module {
    struct span span;        /* from its first mapping to its last */
    const char *path;        /* as the process sees it, or "[vdso]" */
    const struct area *code; /* its first executable mapping, or NULL if it has only data */
    bool has_walked_malloc;  /* a walker has found the blocks of an allocator in it */

    struct modules *list;
    Dwfl_Module *dwfl; /* set by modules_dwfl(), if it has code */
};

struct modules {
    pid_t pid; /* of a thread that is alive, as the first may not be */
    struct area_list mappings;
    struct module *items; /* by address */
    size_t count;
    struct module *program;       /* may be NULL */
    struct module *libc, *loader; /* glibc's, or NULL */

    Dwfl *dwfl;
    const struct stopped_thread *unwound; /* during thread_backtrace() */
};

/* Returns NULL, with errno set, if the process cannot be read. */
struct modules *modules_open(pid_t pid);
/* The modules of a process that is gone, from a map that they take over. They are never refreshed.
 * `entry` is an address in the program. */
struct modules *modules_of_mappings(struct area_list mappings, uint64_t entry);
/* Lists them again. Pointers to modules become invalid, but their files are not read again. */
void modules_refresh(struct modules *modules);
void modules_close(struct modules *modules);

/* These find only modules with code, or else NULL. `prefix` is the start of the file's name. */
struct module *modules_at(const struct modules *modules, uint64_t address);
struct module *modules_named(const struct modules *modules, const char *prefix);
struct module *modules_memgc(const struct modules *modules); /* the preloaded library */

static inline bool module_is_program(const struct module *module)
{
    return module == module->list->program;
}

/* Whether it is glibc's libc, of which dlmopen() loads further copies. */
bool module_is_libc(const struct module *module);

/* A path by which we can open the file of a module with code, even if that has been deleted or is
 * in another mount namespace. It is a new string, or NULL if there is none. */
char *module_locate(const struct module *module);
/* The same for any mapping of a regular file. */
char *area_locate(pid_t pid, const struct area *area);
/* Opens the module's file. Leaves *file closed if it cannot. */
void module_open_file(const struct module *module, struct elf_file *file);

/* The module's ELF, from its file or else from the process's memory, and its load bias. Returns
 * NULL if there is none, or `module` is NULL. */
Elf *module_elf(struct module *module, uint64_t *bias);

/* The address of a global that `module` defines, or 0; for a thread's variable, its offset. The
 * module may be NULL. */
uint64_t module_symbol(struct module *module, const char *name);
/* The same with its size. */
struct span module_symbol_span(struct module *module, const char *name);

/* Whether it takes that function from another module. It may be NULL. */
bool module_imports(struct module *module, const char *name);

/* The address of the slot through which it calls that function; 0 if it has none, or also reaches
 * the function in another way. */
uint64_t module_lazy_slot(struct module *module, const char *name);

/* Adds the module to `symbols`, which gives names and DWARF. Each call opens the file. */
struct symbols_module *module_debug_symbols(const struct module *module, struct symbols *symbols);

/* libdw's view of the modules that have code. It lasts as long as the list. */
Dwfl *modules_dwfl(struct modules *modules);

#endif
