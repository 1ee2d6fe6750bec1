/* A program whose allocator is linked into it. */
#include "tests/malloc/support.h"

void *__libc_malloc(size_t size);

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return __libc_malloc(size);
}

int main(void)
{
    free(used(malloc(1 << 20)));
}
