/* Leaves a list thinly spread over the old space, compacts, and prints how many cells moved. */
#include <memgc.h>

#include <stdio.h>
#include <stdlib.h>

enum { KEPT = 20000, KEEP_ONE_IN = 16 };

struct cell {
    struct cell *next;
    uintptr_t address_before;
};

static const struct memgc_field cell_fields[] = {MEMGC_FIELD(struct cell, next)};
static const struct memgc_type cell_type = MEMGC_STRUCT("cell", struct cell, cell_fields);

int main(void)
{
    struct memgc_options options = {.size = sizeof options, .flags = MEMGC_COMPACT};
    struct memgc_heap *heap;
    struct memgc_mutator *self;
    if (memgc_heap_create(&options, &heap) != 0 || memgc_attach(heap, &self) != 0)
        abort();

    struct cell *list = NULL;
    memgc_root(self, &list);
    for (int i = 0; i < KEPT * KEEP_ONE_IN; i++) {
        struct cell *cell = memgc_new(self, &cell_type);
        if (!cell)
            abort();
        MEMGC_SET(self, cell->next, list);
        list = cell;
    }
    memgc_collect(self, MEMGC_MINOR);

    for (struct cell *cell = list; cell; cell = cell->next) {
        struct cell *next = cell;
        for (int i = 0; i < KEEP_ONE_IN && next; i++)
            next = next->next;
        MEMGC_SET(self, cell->next, next);
        cell->address_before = (uintptr_t)cell;
    }
    memgc_collect(self, MEMGC_FULL);

    int moved = 0;
    for (const struct cell *cell = list; cell; cell = cell->next)
        moved += cell->address_before != (uintptr_t)cell;
    printf("moved %d\n", moved);
    memgc_heap_destroy(heap);
    return EXIT_SUCCESS;
}
