/* Uses malloc and libmemgc together, and exits with one block of malloc's and only young garbage of
 * the collector's. */
#include <memgc.h>

#include "tests/malloc/support.h"

static const struct memgc_type bytes_type = MEMGC_ARRAY("bytes", MEMGC_BYTES);

SITE void makes_garbage(struct memgc_mutator *mutator)
{
    for (int i = 0; i < 100; i++)
        REQUIRE(used(memgc_new_array(mutator, &bytes_type, 800)) != NULL);
}

SITE void leaks(void)
{
    static void *volatile kept;
    kept = malloc(800);
    REQUIRE(kept != NULL);
}

int main(void)
{
    struct memgc_heap *heap;
    struct memgc_mutator *mutator;
    REQUIRE(memgc_heap_create(NULL, &heap) == 0);
    REQUIRE(memgc_attach(heap, &mutator) == 0);
    makes_garbage(mutator);
    leaks();
}
