/* NumPy frees an array's data through a table of functions, and its default one uses the size only
 * to choose between the cache and the allocator. So a wrapper gives it a size that is never cached.
 */
#include "runtime/adapters/python/numpy_cache.h"

#include "runtime/loader/headers.h"

#include <stdatomic.h>
#include <string.h>

typedef void free_function(void *context, void *buffer, size_t size);

/* PyDataMem_Handler, which is part of NumPy's public interface. */
struct numpy_handler {
    char name[127];
    uint8_t version;
    void *context, *malloc, *calloc, *realloc;
    free_function *_Atomic free;
};

static free_function *_Atomic real_free;

static void free_uncached(void *context, void *buffer, size_t size)
{
    enum { UNCACHED_BYTES = 1 << 20 };
    real_free(context, buffer, size > UNCACHED_BYTES ? size : UNCACHED_BYTES);
}

static struct numpy_handler *find_in_data(uintptr_t start, size_t bytes)
{
    static const char name[] = "default_allocator";
    enum { ALIGNMENT = _Alignof(struct numpy_handler) };
    for (size_t at = -start % ALIGNMENT; at + sizeof(struct numpy_handler) <= bytes;
         at += ALIGNMENT) {
        struct numpy_handler *handler = (struct numpy_handler *)(start + at);
        if (memcmp(handler->name, name, sizeof name) == 0 && handler->version == 1)
            return handler;
    }
    return NULL;
}

/* No symbol is exported for it, so it is found by its name among the module's variables. */
static struct numpy_handler *find_default_handler(const struct link_map *map)
{
    if (!strstr(map->l_name, "/_multiarray_umath."))
        return NULL;
    struct loaded_module module = loader_module_at(map->l_ld);
    struct numpy_handler *handler = NULL;
    for (size_t i = 0; i < module.segment_count && !handler; i++) {
        const Elf64_Phdr *segment = &module.segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            handler = find_in_data(map->l_addr + segment->p_vaddr, segment->p_filesz);
    }
    return handler && !loader_segment_at(&module, PT_GNU_RELRO, &handler->free) ? handler : NULL;
}

/* Another tool's function is left in place, and so is that of a second copy of NumPy. */
void numpy_cache_close(const struct link_map *module)
{
    struct numpy_handler *handler = find_default_handler(module);
    free_function *present = handler ? handler->free : NULL;
    if (!present || loader_module_at((const void *)present).map != module ||
        (real_free && real_free != present))
        return;
    real_free = present;
    handler->free = free_uncached;
}

void numpy_cache_open(const struct link_map *module)
{
    struct numpy_handler *handler = find_default_handler(module);
    if (handler && handler->free == free_uncached)
        handler->free = real_free;
}
