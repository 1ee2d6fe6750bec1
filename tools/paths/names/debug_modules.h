/* What the naming of paths reads from each of the target's modules: the variables in its symbol
 * tables, and its DWARF. A module is read only when a path needs it. */
#ifndef TOOLS_PATHS_NAMES_DEBUG_MODULES_H
#define TOOLS_PATHS_NAMES_DEBUG_MODULES_H

#include "tools/support/map.h"
#include "tools/symbols/debuginfo.h"
#include "tools/symbols/symtab.h"
#include "tools/target/target.h"

struct debug_module {
    struct module *mapped;

    /* Set by debug_modules_open(). */
    Elf *elf; /* NULL unless it is a file with code */
    uint64_t bias, end;
    uint64_t tls_bytes;

    /* Set by debug_modules_load(). */
    struct symbols_module *symbols;
    struct debuginfo *debuginfo; /* may be NULL */
    struct symtab objects, tls_objects;

    struct tls_place *tls;     /* thread_locals.c */
    struct dwarf_index *index; /* dwarf_index.c */
};

struct debug_modules {
    struct target *target;
    struct debug_module *items; /* one for each of the target's modules */
    size_t count;
    struct interner texts;
    struct symbols *symbols;
};

void debug_modules_list(struct debug_modules *modules, struct target *target, bool debuginfod);
void debug_modules_free(struct debug_modules *modules);

void debug_modules_open(struct debug_module *module);
void debug_modules_load(struct debug_modules *modules, struct debug_module *module);
/* The module that the address is in, loaded; or NULL. */
struct debug_module *debug_modules_at(struct debug_modules *modules, uint64_t address);

/* Takes `text` over, and returns the one copy of it, which lasts. */
const char *debug_modules_keep(struct debug_modules *modules, char *text);

/* The module's variables for this thread. Empty if it has none. */
struct span thread_locals_of(struct debug_modules *modules, struct debug_module *module,
                             uint64_t thread_pointer);
/* Finds the module whose variables for this thread hold the address, and the offset in them. */
struct debug_module *thread_locals_find(struct debug_modules *modules, uint64_t thread_pointer,
                                        uint64_t address, uint64_t *offset);

#endif
