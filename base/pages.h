/* Memory that memgc's libraries take from the system for themselves. */
#ifndef BASE_PAGES_H
#define BASE_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

/* The kernel ignores the offset of an anonymous mapping. This one tells the mmap adapter that
 * the mapping is not the program's own, even if the caller is linked into the program. A library
 * of one release may run under the adapter of another, so the number never changes. */
enum { PAGES_OFFSET = 0x6d670000 };

/* Zeros, to be given back with munmap(). Returns NULL and sets errno if there are none. */
static inline void *pages_map(size_t bytes)
{
    void *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, PAGES_OFFSET);
    return start == MAP_FAILED ? NULL : start;
}

#endif
