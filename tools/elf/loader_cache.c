#include "tools/elf/loader_cache.h"

#include "tools/support/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

/* Strings are given as offsets from the header. */
struct cache_entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware; /* not 0 for a variant that needs a newer processor */
};

struct loader_cache loader_cache_read(void)
{
    struct loader_cache cache = {0};
    FILE *file = fopen("/etc/ld.so.cache", "re");
    if (!file)
        return cache;
    struct stat status;
    if (fstat(fileno(file), &status) == 0) {
        /* The spare zero ends any string. */
        cache.bytes = must_alloc(status.st_size + 1, 1);
        cache.size = fread(cache.bytes, 1, status.st_size, file);
    }
    fclose(file);
    return cache;
}

const char *loader_cache_next(const struct loader_cache *cache, const char *name, size_t *position)
{
    /* Before glibc 2.32, a table in an older format comes first. */
    struct cache_header header;
    const char *start =
        cache->bytes ? memmem(cache->bytes, cache->size, CACHE_MAGIC, sizeof header.magic) : NULL;
    size_t size = start ? cache->size - (start - cache->bytes) : 0;
    if (size < sizeof header)
        return NULL;
    memcpy(&header, start, sizeof header);

    struct cache_entry entry;
    if (header.count > (size - sizeof header) / sizeof entry)
        return NULL;
    while (*position < header.count) {
        memcpy(&entry, start + sizeof header + (*position)++ * sizeof entry, sizeof entry);
        if (entry.name < size && entry.path < size && entry.hardware == 0 &&
            strcmp(start + entry.name, name) == 0)
            return start + entry.path;
    }
    return NULL;
}
