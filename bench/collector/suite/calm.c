/* calm [BURST_MIB [GARBAGE_MIB]]: a program loads much and drops it, and from then on makes only
 * objects that die young. The final RSS shows whether the burst was ever collected. */
#include "bench/collector/suite/harness.h"

enum { ROW = 1024 };

static __attribute__((noinline)) void burst(allocator *m, size_t bytes)
{
    size_t count = bytes / (ROW * 64);
    void ***rows = gc_new(m, &refs_type, count);
    SCOPE_OPEN(m);
    ROOT(m, rows);
    for (size_t i = 0; i < count; i++) {
        SET(m, rows[i], gc_new(m, &refs_type, ROW));
        for (size_t j = 0; j < ROW; j++)
            SET(m, rows[i][j], memset(gc_new(m, &bytes_type, 47), 1, 47));
    }
    for (size_t i = 0; i < count; i++)
        SET(m, rows[i], NULL);
    SCOPE_CLOSE(m);
}

int main(int argc, char **argv)
{
    allocator *m = gc_start();
    burst(m, argument(argc, argv, 1, 200) << 20);
    make_garbage(m, argument(argc, argv, 2, 3000) << 20);
    report(0);
}
