/* The class of a C++ object, from its vtable. That needs no symbols where there is RTTI. */
#ifndef TOOLS_PATHS_NAMES_CLASSES_H
#define TOOLS_PATHS_NAMES_CLASSES_H

#include "tools/paths/names/types.h"

struct dynamic_class {
    const char *name, *label;
    struct type *type; /* NULL without DWARF */
    uint64_t start;    /* of the object; not 0 in the block that std::make_shared() allocates */
};

/* Set `types`, and zero the rest. */
struct classes {
    struct types *types;
    struct dynamic_class *items;
    size_t count, capacity;
    struct map by_vtable;
};

/* The class of an object whose first word is this, counted from 1 in `items`; or 0. */
uint32_t classes_find(struct classes *classes, uint64_t vtable);
void classes_free(struct classes *classes);

#endif
