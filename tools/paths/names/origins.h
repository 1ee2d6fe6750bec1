/* Names the root of a chain, and finds the variable that it is in. */
#ifndef TOOLS_PATHS_NAMES_ORIGINS_H
#define TOOLS_PATHS_NAMES_ORIGINS_H

#include "tools/paths/chain.h"
#include "tools/paths/names/locals.h"

struct root_origin {
    const char *label;
    struct type *type; /* of the variable; may be NULL */
    uint64_t offset;   /* of the pointer, in the variable or else in the module */
    enum { OFFSET_MEANS_NOTHING, OFFSET_IN_VARIABLE, OFFSET_IN_MODULE } meaning;
    size_t first_hop; /* those before it are libc's own, and are left out */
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

struct root_origin origins_find(struct origins *origins, const struct heap_chain *chain);
void origins_free(struct origins *origins);

#endif
