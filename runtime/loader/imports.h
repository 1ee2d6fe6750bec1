/* The words through which a loaded module reaches functions by name, and how to change them.
 *
 * That puts this library between a module and a function where the loader has not: in a module
 * that prefers its own dependencies, or one that was loaded first. A copy that the module has made
 * of such a word is not found.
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
    uintptr_t *open_page; /* the walk's: a sealed page that is writable for now, or 0 */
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

/* All zeros leave a name alone. */
struct redirection {
    void *from, *to;
    bool pending_too; /* the loader is sure to bind a pending import to one of the two */
};

typedef struct redirection import_router(const char *name);

/* Binds to `to` each import that leads to `from`. Others keep their meaning, so the module calls
 * the same functions in the end. */
void imports_redirect(const struct link_map *module, import_router *route);

/* Binds to `from` each import that leads to `to` in this library, which undoes the above. */
void imports_restore(const struct link_map *module, import_router *route);

#endif
