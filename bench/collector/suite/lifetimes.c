/* lifetimes [LIVE [TOTAL [KINDS]]]: a ring of objects that each have a weak reference (KINDS 1), a
 * finaliser (2) or both (3). */
#include "bench/collector/suite/harness.h"

enum { WEAK = 1, FINALIZER = 2 };

static long finalized;

#ifdef USE_BOEHM

static void count(void *object, void *context)
{
    (void)object, (void)context;
    finalized++;
}

static void *weak_new(allocator *m, void *target)
{
    void **link = gc_new(m, &bytes_type, sizeof *link);
    *link = target;
    GC_general_register_disappearing_link(link, target);
    return link;
}

#define finalizer_add(m, object) GC_register_finalizer_no_order(object, count, NULL, NULL, NULL)

#else

static void count(allocator *m, void *object, void *context)
{
    (void)m, (void)object, (void)context;
    finalized++;
}

#define weak_new memgc_weak_new
#define finalizer_add(m, object) memgc_finalizer_add(m, object, count, NULL)

#endif

int main(int argc, char **argv)
{
    long live = argument(argc, argv, 1, 1000000), total = argument(argc, argv, 2, 3000000);
    long kinds = argument(argc, argv, 3, WEAK | FINALIZER);
    allocator *m = gc_start();
    void **objects = gc_new(m, &refs_type, live);
    ROOT(m, objects);
    void **weaks = gc_new(m, &refs_type, live);
    ROOT(m, weaks);
    for (long i = 0; i < total; i++) {
        SET(m, objects[i % live], gc_new(m, &bytes_type, 24));
        if (kinds & FINALIZER)
            finalizer_add(m, objects[i % live]);
        if (kinds & WEAK)
            SET(m, weaks[i % live], weak_new(m, objects[i % live]));
    }
    fprintf(stderr, "%ld of %ld dead objects were finalised\n", finalized, total - live);
    report(total);
}
