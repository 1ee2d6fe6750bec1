/* buffers [LEAST_KIB [MOST_KIB [LIVE [TOTAL_MIB [BALLAST_MIB]]]]]: buffers of sizes that are powers
 * of two replace each other at random in a pool of LIVE, and are written in full. The ballast is
 * small objects that stay alive. */
#include "bench/collector/suite/harness.h"

int main(int argc, char **argv)
{
    size_t least = argument(argc, argv, 1, 4) << 10, most = argument(argc, argv, 2, 1024) << 10;
    size_t live = argument(argc, argv, 3, 400), total = argument(argc, argv, 4, 4000) << 20;
    size_t ballast_bytes = argument(argc, argv, 5, 0) << 20;
    allocator *m = gc_start();
    void **ballast = NULL;
    ROOT(m, ballast);
    for (size_t made = 0; made < ballast_bytes; made += 32) {
        void **link = gc_new(m, &refs_type, 3);
        SET(m, link[0], ballast);
        ballast = link;
    }
    char **pool = gc_new(m, &refs_type, live);
    ROOT(m, pool);
    unsigned sizes = 1 + __builtin_ctzl(most / least);
    uint64_t seed = 1, check = 0;
    for (size_t made = 0, bytes; made < total; made += bytes) {
        bytes = least << next_random(&seed) % sizes;
        size_t at = next_random(&seed) % live;
        check += pool[at] ? pool[at][least - 1] : 0;
        SET(m, pool[at], memset(gc_new(m, &bytes_type, bytes), at % 100, bytes));
    }
    USE(ballast);
    report(check);
}
