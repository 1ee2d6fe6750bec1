/* Allocates 1,024 arrays of 1,024 fields, and keeps none.
 *
 * With its header an array is 1,025 words, and the nursery's budget is 262,144. So a tracer sees a
 * minor collection every 256 times round the loop, with 262,400 words allocated and none promoted:
 *
 *     stap -c ./demogc memgc.stp
 */
#include <memgc.h>

#include <stdio.h>
#include <stdlib.h>

#ifdef ENABLE_SDT
#include <sys/sdt.h>
#else
#define STAP_PROBE(provider, name)
#endif

enum { ARRAYS = 1024, FIELDS = 1024, NURSERY_WORDS = 256 * 1024 };

static const struct memgc_type array_type = MEMGC_ARRAY("array", MEMGC_BYTES);

int main(void)
{
    struct memgc_options options = {.size = sizeof options, .nursery_bytes = NURSERY_WORDS * 8};
    struct memgc_heap *heap;
    struct memgc_mutator *mutator;
    if (memgc_heap_create(&options, &heap) != 0 || memgc_attach(heap, &mutator) != 0) {
        fprintf(stderr, "demogc: %s\n", memgc_error());
        return EXIT_FAILURE;
    }

    for (int i = 0; i < ARRAYS; i++) {
        STAP_PROBE(demogc, loop);
        int64_t *array = memgc_new_array(mutator, &array_type, FIELDS * sizeof *array);
        if (!array) {
            perror("demogc");
            return EXIT_FAILURE;
        }
        for (int field = 0; field < FIELDS; field++)
            array[field] = 1;
    }

    memgc_heap_destroy(heap);
    return EXIT_SUCCESS;
}
