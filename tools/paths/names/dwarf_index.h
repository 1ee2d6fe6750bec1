/* What DWARF has no table for: a module's static variables by address, and its types by name. The
 * first question reads all of the module's debug information once. */
#ifndef TOOLS_PATHS_NAMES_DWARF_INDEX_H
#define TOOLS_PATHS_NAMES_DWARF_INDEX_H

#include "tools/paths/names/debug_modules.h"

/* Sets `child` to each child of an entry in turn. */
#define FOR_EACH_CHILD(child, parent)                          \
    for (bool more = dwarf_child(parent, &(child)) == 0; more; \
         more = dwarf_siblingof(&(child), &(child)) == 0)

/* `address` is the symbol's value, which for a thread's variable is an offset. */
bool dwarf_index_variable(struct debug_module *module, uint64_t address, bool is_tls,
                          Dwarf_Die *found);

/* Of a struct, class or union. A name that different types share finds nothing. */
bool dwarf_index_definition(struct debug_module *module, const char *qualified_name,
                            Dwarf_Die *found);

/* Whether some struct begins with one of this name, so that a pointer may be to the larger one. */
bool dwarf_index_is_extended(struct debug_module *module, const char *name);

void dwarf_index_free(struct dwarf_index *index);

#endif
