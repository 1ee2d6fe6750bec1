/* Allocates in a libmemgc heap, with no sink of its own, until there is a file `stop`. */
#include <memgc.h>

#include <fcntl.h>
#include <unistd.h>

struct cell {
    struct cell *next;
};

static const struct memgc_field cell_fields[] = {MEMGC_FIELD(struct cell, next)};
static const struct memgc_type cell_type = MEMGC_STRUCT("cell", struct cell, cell_fields);

__attribute__((noinline)) static void make_cells(struct memgc_mutator *mutator)
{
    for (int i = 0; i < 10000; i++)
        memgc_new(mutator, &cell_type);
}

int main(void)
{
    struct memgc_heap *heap;
    struct memgc_mutator *mutator;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        return 1;
    close(creat("ready", 0666));
    while (access("stop", F_OK) != 0) {
        make_cells(mutator);
        usleep(1000);
    }
    return 0;
}
