/* Lines and inlined functions, from DWARF.
 *
 * This goes to libdw rather than libdwfl, which would ask debuginfod on its own, and which cannot
 * find an address without the .debug_aranges that clang leaves out.
 */
#ifndef TOOLS_SYMBOLS_DEBUGINFO_H
#define TOOLS_SYMBOLS_DEBUGINFO_H

#include "tools/symbols/debug_files.h"

#include <elfutils/libdw.h>

/* The caller frees `name` and `file`. Any string may be NULL. */
struct source_frame {
    const char *mangled;
    char *name; /* with its namespaces and classes; set only if `mangled` is not */
    char *file;
    unsigned line, column;
};

/* Returns NULL, and says why in *problem, if the file's DWARF cannot be used. The file must outlast
 * the result. */
struct debuginfo *debuginfo_open(const struct elf_file *file, struct debug_search *search,
                                 const char **problem);
void debuginfo_close(struct debuginfo *debuginfo);

/* Fills `frames`, innermost first, and returns how many there are, which may be none. Where there
 * are too many, the outermost and the innermost ones are kept. `capacity` is at least 2. */
size_t debuginfo_find(struct debuginfo *debuginfo, uint64_t address, struct source_frame *frames,
                      size_t capacity);

/* Whether a search has met a unit whose other half, in a .dwo or .dwp file, could not be read. */
bool debuginfo_lacks_split_unit(const struct debuginfo *debuginfo);

/* The rest is for a reader of types and variables. */

Dwarf *debuginfo_dwarf(const struct debuginfo *debuginfo);
/* Finds the function whose code holds the address, and not one that is inlined there. */
bool debuginfo_function(struct debuginfo *debuginfo, uint64_t address, Dwarf_Die *function);
/* Finds the entry that an attribute refers to. `target` may be `die`. */
bool debuginfo_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target);
/* A new string: `name` after the namespaces, classes and functions that the entry is in. */
char *debuginfo_qualified_name(Dwarf_Die *die, const char *name);

#endif
