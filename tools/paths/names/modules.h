/* The modules of the process whose paths are named, and the variables in their symbol tables. A
 * module's file is opened, and its debug information read, only when a path needs it. */
#ifndef TOOLS_PATHS_NAMES_MODULES_H
#define TOOLS_PATHS_NAMES_MODULES_H

#include "tools/paths/chain.h"
#include "tools/support/map.h"
#include "tools/symbols/debuginfo.h"
#include "tools/symbols/symtab.h"

struct module {
    const char *path;
    bool is_program;
    uint64_t start, code; /* of its first mapping, and of one that can be executed */

    /* Set when it is first found. */
    bool is_open;
    Elf *elf; /* NULL if there is no file */
    uint64_t bias, end;
    uint64_t tls_bytes;

    /* Set by modules_load(). */
    struct symbols_module *symbols;
    struct debuginfo *debuginfo; /* may be NULL */
    struct symtab objects, tls_objects;

    struct elf_file file;      /* until it is loaded */
    struct tls_place *tls;     /* thread_locals.c */
    struct dwarf_index *index; /* dwarf_index.c */
    Dwarf_CFI *cfi;            /* locals.c */
};

struct modules {
    const struct heap_reader *reader;
    struct module *items; /* by address */
    size_t count;
    struct interner texts;
    struct symbols *symbols;
    struct mapped_files *files;
};

void modules_list(struct modules *modules, const struct heap_reader *reader, bool debuginfod);
void modules_free(struct modules *modules);

void modules_open(struct modules *modules, struct module *module);
void modules_load(struct modules *modules, struct module *module);
/* The module that the address is in, loaded; or NULL. */
struct module *modules_at(struct modules *modules, uint64_t address);

/* Takes `text` over, and returns the one copy of it, which lasts. */
const char *modules_keep(struct modules *modules, char *text);

/* Returns 0 if the word cannot be read. */
static inline uint64_t modules_read_word(const struct modules *modules, uint64_t address)
{
    uint64_t word;
    return modules->reader->read(modules->reader->context, address, &word, sizeof word) ? word : 0;
}

/* Finds the module whose variables for this thread hold the address, and the offset in them. */
struct module *thread_locals_find(struct modules *modules, uint64_t thread_pointer,
                                  uint64_t address, uint64_t *offset);

#endif
