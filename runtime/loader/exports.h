/* The symbols that loaded modules export, read straight from their hash tables.
 *
 * The first malloc() has to find the real one, and may be called by the loader itself. dlsym() will
 * not do there: it takes the loader's lock, allocates, and clears what dlerror() was about to say.
 *
 * The loader's list is read without its lock, so these are for start-up, before there are threads.
 */
#ifndef RUNTIME_LOADER_EXPORTS_H
#define RUNTIME_LOADER_EXPORTS_H

#include <link.h>
#include <stddef.h>

/* All zeros if there is no such function. */
struct export
{
    void *address;
    size_t bytes;
    const struct link_map *module;
};

/* What the program would call if this library were not loaded, like dlsym(RTLD_NEXT, name). */
struct export exports_find_next(const char *name);

/* A definition that comes before this library's, and hides it. */
struct export exports_find_earlier(const char *name);

/* Makes it as if this library did not define these names, for what is loaded from now on and for
 * the weak references of what has been. It does nothing where the system forbids the change, and
 * changes errno. */
void exports_withdraw(const char *const *names, size_t count);

#endif
