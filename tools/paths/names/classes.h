/* The class of a C++ object, from its vtable. That needs no symbols where there is RTTI. */
#ifndef TOOLS_PATHS_NAMES_CLASSES_H
#define TOOLS_PATHS_NAMES_CLASSES_H

#include "tools/paths/names/types.h"

struct dynamic_class {
    const char *name, *label;
    struct type *type; /* NULL without DWARF */
    int64_t to_start;  /* from the word that points to the vtable, to the start of the object */
};

/* Set `types`, and zero the rest. */
struct classes {
    struct types *types;
    struct dynamic_class *items;
    size_t count, capacity;
    struct map by_vtable;
};

/* Returns false unless the word at this address points to a vtable. */
bool classes_find(struct classes *classes, uint64_t address, struct dynamic_class *found);
void classes_free(struct classes *classes);

#endif
