/* recursion [DEPTH [ROUNDS]]: a map over a long list that is not tail-recursive, with four roots in
 * each frame. The deep part of the stack does not change, but a collector may read it each time. */
#include "bench/collector/suite/harness.h"

static long depth, rounds;

static void **pair(allocator *m, void *first, void *rest)
{
    SCOPE_OPEN(m);
    ROOT(m, first);
    ROOT(m, rest);
    void **cell = gc_new(m, &refs_type, 2);
    SCOPE_CLOSE(m);
    SET(m, cell[0], first);
    SET(m, cell[1], rest);
    return cell;
}

static void **map(allocator *m, void **list, void *environment)
{
    if (!list)
        return NULL;
    void *frame = NULL, *value = NULL;
    SCOPE_OPEN(m);
    ROOT(m, list);
    ROOT(m, environment);
    ROOT(m, frame);
    ROOT(m, value);
    frame = pair(m, list[0], environment);
    value = gc_new(m, &bytes_type, 24);
    void **rest = map(m, list[1], environment);
    USE(frame);
    SCOPE_CLOSE(m);
    return pair(m, value, rest);
}

static void *run(void *length)
{
    allocator *m = memory_attach();
    void **list = NULL;
    ROOT(m, list);
    for (long i = 0; i < depth; i++)
        list = pair(m, NULL, list);
    for (long i = 0; i < rounds; i++)
        list = map(m, list, NULL);
    for (; list; list = list[1])
        ++*(uint64_t *)length;
    memory_detach(m);
    return NULL;
}

int main(int argc, char **argv)
{
    depth = argument(argc, argv, 1, 500000);
    rounds = argument(argc, argv, 2, 8);
    allocator *m = gc_start();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * depth + (1 << 20));
    pthread_t thread;
    uint64_t length = 0;
    if (pthread_create(&thread, &attributes, run, &length) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    BLOCKING(m, pthread_join(thread, NULL));
    report(length);
}
