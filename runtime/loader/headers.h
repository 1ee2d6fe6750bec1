/* What the program headers of the loaded modules say. Nothing here locks or allocates, so all of
 * it is safe in a signal handler. The caller sees to it that the module stays loaded. */
#ifndef RUNTIME_LOADER_HEADERS_H
#define RUNTIME_LOADER_HEADERS_H

#include "base/address_range.h"

#include <dlfcn.h>
#include <link.h>

struct loaded_module {
    const struct link_map *map;
    struct address_range range;
    const Elf64_Phdr *segments; /* none if they are not where linkers put them */
    size_t segment_count;
};

/* All zeros if no module holds the address. */
struct loaded_module loader_module_at(const void *address);
struct loaded_module loader_describe(const struct dl_find_object *found);

/* The module's segment of this type that holds the address, or NULL. */
const Elf64_Phdr *loader_segment_at(const struct loaded_module *module, uint32_t type,
                                    const void *address);

/* What a note holds; zeros if the module has none. The owner has three letters. */
struct address_range loader_note(const struct loaded_module *module, const char *owner,
                                 uint32_t type);
struct address_range loader_build_id(const struct loaded_module *module);

/* The program for AT_ENTRY, and the loader for AT_BASE. NULL if none. May change errno. */
const struct link_map *loader_map_of(unsigned long auxiliary_type);

/* Whether dlclose() can never unload the module. May change errno. */
bool loader_is_permanent(const struct link_map *module);

#endif
