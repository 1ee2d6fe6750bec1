/* /etc/ld.so.cache, where ldconfig lists the installed libraries. */
#ifndef TOOLS_ELF_LOADER_CACHE_H
#define TOOLS_ELF_LOADER_CACHE_H

#include <stddef.h>

struct loader_cache {
    char *bytes; /* the caller frees them */
    size_t size;
};

/* Empty if there is no cache. */
struct loader_cache loader_cache_read(void);

/* The next path for a library's name, or NULL. `position` starts at 0. A name has one path for each
 * kind of machine. */
const char *loader_cache_next(const struct loader_cache *cache, const char *name, size_t *position);

#endif
