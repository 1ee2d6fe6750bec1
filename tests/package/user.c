/* A program from outside the tree, in what C and C++ have in common. It uses all three libraries,
 * has a probe of its own, and defines names that the libraries use inside. */
#include <memgc.h>
#include <memgc/profile.h>
#include <memgc/record.h>
#include <memgc/trace.h>

#include <stdio.h>

#ifdef ENABLE_SDT
#include <sys/sdt.h>
#else
#define STAP_PROBE(provider, name)
#endif

struct link {
    struct link *next;
};

static const struct memgc_field link_fields[] = {MEMGC_FIELD(struct link, next)};
static const struct memgc_type link_type = MEMGC_STRUCT("link", struct link, link_fields);

int allocate, stack_free, os_map;

static __attribute__((noinline)) struct link *new_link(struct memgc_mutator *mutator)
{
    return (struct link *)memgc_new(mutator, &link_type);
}

int main(void)
{
    struct memgc_heap *heap;
    struct memgc_mutator *mutator;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        return 1;
    STAP_PROBE(user, start);
    memgc_record_label("phase", "linking");
    struct link *last = new_link(mutator);
    memgc_root(mutator, &last);
    for (int i = 0; i < 1000000; i++) {
        MEMGC_SET(mutator, last->next, new_link(mutator));
        last = last->next;
    }
    memgc_heap_destroy(heap);
    memgc_trace_reader_destroy(NULL);
    puts("linked");
    return 0;
}
