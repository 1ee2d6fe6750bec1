/* The symbols that loaded modules export, read straight from their hash tables.
 *
 * The first malloc() has to find the real one, and may be called by the loader itself. dlsym() will
 * not do there: it takes the loader's lock, allocates, and clears what dlerror() was about to say.
 *
 * The loader's list is read without its lock, so these are for start-up, before there are threads,
 * and for a module's initialisation, during which the loader holds that lock.
 */
#ifndef RUNTIME_LOADER_EXPORTS_H
#define RUNTIME_LOADER_EXPORTS_H

#include "runtime/loader/entries.h"
#include "runtime/loader/interpose.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* All zeros if there is no such function. */
struct export
{
    void *address;
    size_t bytes;
    const struct link_map *module;
};

/* Whether this library was loaded into a running process, and so comes after libc. */
bool exports_came_late(void);

/* Whether the program started with the module. Those are searched in the order of the list. */
bool exports_is_initial(const struct link_map *module);

/* What the program would call if this library were not loaded, like dlsym(RTLD_NEXT, name). */
struct export exports_find_next(const char *name);

/* The same for a function of libc that this library replaces, found at its first use. The search
 * ends at libc, among modules that cannot go, so this is safe in any thread and in a handler. */
#define REAL(name) REAL_AS(name, name)
/* With the type of another function, or a named one. */
#define REAL_AS(type, name)                           \
    ({                                                \
        static __typeof__(type) *_Atomic real_;       \
        if (!real_)                                   \
            real_ = exports_find_next(#name).address; \
        (__typeof__(type) *)entries_original(real_);  \
    })

/* A definition that comes before this library's, and hides it. */
struct export exports_find_earlier(const char *name);

/* The definition in one module. */
struct export exports_find_in(const struct link_map *module, const char *name);

/* This library's definition, unless it has been withdrawn. */
struct export exports_find_own(const char *name);

/* Whether no module defines the name, apart from `definer` and this library. */
bool exports_is_sole(const struct link_map *definer, const char *name);

/* Calls `work` while no module can be loaded or unloaded, and no other thread is in such a call. */
void exports_with_modules_locked(void (*work)(const void *context), const void *context);

/* The addresses of the C library. */
struct address_range exports_libc(void);

/* This library. */
const struct link_map *exports_own_module(void);

/* The program. The other modules follow it, by `l_next`. */
const struct link_map *exports_first_module(void);

/* Makes it as if this library did not define these names, for what is loaded from now on and for
 * the weak references of what has been. It does nothing where the system forbids the change, and
 * changes errno. */
void exports_withdraw(const char *const *names, size_t count);

#endif
