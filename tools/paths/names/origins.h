/* Names a root, and finds the variable that it is in. */
#ifndef TOOLS_PATHS_NAMES_ORIGINS_H
#define TOOLS_PATHS_NAMES_ORIGINS_H

#include "tools/heaps/root_set.h"
#include "tools/paths/names/locals.h"

struct root_origin {
    const char *label;
    struct type *type; /* of the variable; may be NULL */
    uint64_t offset;   /* of the pointer, in the variable or else in the module */
    enum { OFFSET_MEANS_NOTHING, OFFSET_IN_VARIABLE, OFFSET_IN_MODULE } meaning;
    uint64_t address;            /* of the pointer in that variable; 0 if it is not in memory */
    const char *stripped_module; /* the path of the module, if that has no DWARF */
};

/* Set `types`, and zero the rest. */
struct origins {
    struct types *types;
    struct root_origin *known;
    size_t known_capacity;
    struct interner keys; /* of those */
    struct locals *threads;
    size_t thread_capacity;
    struct interner thread_ids;
};

/* For the word of a group at `address`, which is 0 for one of its values, that holds `pointer`. */
struct root_origin origins_find(struct origins *origins, const struct root_group *group,
                                uint64_t address, uint64_t pointer);
void origins_free(struct origins *origins);

#endif
