/* crowds KIND COUNT: a program with COUNT threads, scanners, sleepers, handles or weak entries. All
 * but the scanners bring their share of the work, so ten times as many should cost ten times the
 * processor time. It runs on libmemgc only. */
#include "bench/collector/suite/harness.h"

enum { FRAME_SLOTS = 32, RING_SLOTS = 500000, PURGE_EVERY = 20000 };

static pthread_barrier_t all_attached;

static void *checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static void *allocate_a_little(void *unused)
{
    allocator *m = memory_attach();
    BLOCKING(m, pthread_barrier_wait(&all_attached));
    make_garbage(m, 1 << 20);
    memory_detach(m);
    return unused;
}

static void threads(allocator *m, long count)
{
    pthread_t *ids = checked(calloc(count, sizeof *ids));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_barrier_init(&all_attached, NULL, count);
    for (long i = 0; i < count; i++)
        if (pthread_create(&ids[i], &attributes, allocate_a_little, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start thread %ld", i);
    for (long i = 0; i < count; i++)
        BLOCKING(m, pthread_join(ids[i], NULL));
    free(ids);
}

static void fill_ring(allocator *m, long objects)
{
    SCOPE_OPEN(m);
    void **ring = gc_new(m, &refs_type, RING_SLOTS);
    ROOT(m, ring);
    for (long i = 0; i < objects; i++)
        SET(m, ring[i % RING_SLOTS], gc_new(m, &bytes_type, 56));
    SCOPE_CLOSE(m);
}

static void scan_frame(struct memgc_visitor *visitor, void *frame)
{
    memgc_visit(visitor, frame, FRAME_SLOTS);
}

static void coroutines(allocator *m, long count, bool asleep, long objects)
{
    void *(*frames)[FRAME_SLOTS] = checked(calloc(count, sizeof *frames));
    for (long i = 0; i < count; i++) {
        if (memgc_scanner_add(m, "coroutine", scan_frame, frames[i]) != 0)
            errx(EXIT_FAILURE, "out of memory for a scanner");
        frames[i][0] = gc_new(m, &bytes_type, 8);
        if (asleep)
            memgc_scanner_sleep(m, scan_frame, frames[i]);
    }
    fill_ring(m, objects);
    for (long i = 0; i < count; i++)
        memgc_scanner_remove(m, scan_frame, frames[i]);
    free(frames);
}

static void scanners(allocator *m, long count)
{
    coroutines(m, count, false, 8L * RING_SLOTS);
}

static void sleepers(allocator *m, long count)
{
    coroutines(m, count, true, 100 * count);
}

static void handles(allocator *m, long count)
{
    for (long i = 0; i < count; i++)
        checked(memgc_handle_new(m, "handle", gc_new(m, &bytes_type, 8)));
    fill_ring(m, 10 * count);
}

/* A weak set whose values are held for a while, and which drops its cleared entries in passing. */
static void weak(allocator *m, long count)
{
    void **held = gc_new(m, &refs_type, PURGE_EVERY);
    ROOT(m, held);
    void **entries = gc_new(m, &refs_type, count);
    ROOT(m, entries);
    long used = 0;
    for (long i = 1; i <= count; i++) {
        SET(m, held[i % PURGE_EVERY], gc_new(m, &bytes_type, 500));
        SET(m, entries[used], checked(memgc_weak_new(m, held[i % PURGE_EVERY])));
        used++;
        if (i % PURGE_EVERY != 0)
            continue;
        long kept = 0;
        for (long at = 0; at < used; at++) {
            void *entry = entries[at];
            SET(m, entries[at], NULL);
            if (!memgc_weak_refers_to(m, entry, NULL))
                memgc_store(m, &entries[kept++], entry);
        }
        used = kept;
    }
    printf("entries=%ld ", used);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(allocator *m, long count);
    } kinds[] = {{"threads", threads},
                 {"scanners", scanners},
                 {"sleepers", sleepers},
                 {"handles", handles},
                 {"weak", weak}};
    long count = argument(argc, argv, 2, 0);
    for (size_t i = 0; count > 0 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) == 0) {
            kinds[i].run(gc_start(), count);
            report(count);
            return 0;
        }
    }
    errx(EXIT_FAILURE, "usage: crowds threads|scanners|sleepers|handles|weak COUNT");
}
