/* The words through which a loaded module reaches functions by name, and how to change them.
 *
 * That puts this library between a module and a function where the loader has not: in a module
 * that prefers its own dependencies. It is done before the module's constructors, since a copy that
 * the module has made of such a word would not be found.
 *
 * The caller sees to it that the module stays loaded, and that one thread at a time changes it.
 * Others may be calling through its words meanwhile. Nothing here allocates; errno may change.
 */
#ifndef RUNTIME_LOADER_IMPORTS_H
#define RUNTIME_LOADER_IMPORTS_H

#include "runtime/loader/headers.h"

struct import {
    const char *name;
    void **word;
    void *target;         /* what the word holds */
    bool is_weak;         /* the module does not define the name, and can do without it */
    bool is_pending;      /* the loader will bind it at the first call; `target` is a stub */
    uintptr_t *open_page; /* the walk's: a read_only page that is writable for now, or 0 */
};

enum import_kinds {
    IMPORTS_OF_ADDRESSES = 1, /* pointers in data, and calls that are bound with them */
    IMPORTS_OF_CALLS = 2,     /* the procedure linkage table */
    IMPORTS_ALL = 3,
};

void imports_visit(const struct link_map *module, enum import_kinds kinds,
                   void (*visit)(const struct import *import, void *context), void *context);

/* Works even if the loader has made the word read-only, as it is again after the walk. Returns
 * false if the system forbids the change. */
bool import_bind(const struct import *import, void *target);

enum import_route {
    IMPORTS_INTERCEPT, /* from the real function to this library's */
    IMPORTS_BYPASS,    /* to the real function, also where the loader has yet to bind the import */
};

/* This library's replacement for the module's import, or NULL to leave the import alone. */
typedef void *import_replacement(const struct link_map *module, const char *name);

/* Moves the module's imports between the real functions and their replacements. An import that
 * leads anywhere else stays, so the module calls the same functions in the end. The real ones are
 * `library`'s, or with NULL those of exports_find_next(). */
void imports_route(const struct link_map *module, enum import_route route,
                   import_replacement *replacement, const struct link_map *library);

#endif
