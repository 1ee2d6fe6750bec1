/* A malloc that has no walker. It never uses memory again. */
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 16, MEMORY_BYTES = 64 << 20 };

size_t malloc_usable_size(void *block);
void *malloc(size_t bytes);
void *calloc(size_t count, size_t bytes);
void *realloc(void *old, size_t bytes);
void free(void *block);

static char *memory;
static atomic_size_t used_bytes;

static void *allocate(size_t bytes)
{
    if (!memory)
        memory =
            mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t start = atomic_fetch_add(&used_bytes, (bytes / ALIGNMENT + 2) * ALIGNMENT) + ALIGNMENT;
    if (memory == MAP_FAILED || start + bytes > MEMORY_BYTES)
        return NULL;
    memcpy(memory + start - ALIGNMENT, &bytes, sizeof bytes);
    return memory + start;
}

size_t malloc_usable_size(void *block)
{
    return block ? *(size_t *)((char *)block - ALIGNMENT) : 0;
}

void *malloc(size_t bytes)
{
    return allocate(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    return allocate(count * bytes);
}

void *realloc(void *old, size_t bytes)
{
    void *block = allocate(bytes);
    size_t old_bytes = malloc_usable_size(old);
    if (block && old)
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
    return block;
}

void free(void *block)
{
    (void)block;
}
