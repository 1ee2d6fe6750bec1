/* vector [LENGTH [ROUNDS [SHIFT]]]: moves old references about in an old array, and hardly
 * allocates, so it times the write barrier. A round is a shuffle or, with SHIFT set to 1, the
 * removal of the first element. */
#include "bench/collector/suite/harness.h"

int main(int argc, char **argv)
{
    long length = argument(argc, argv, 1, 4096), rounds = argument(argc, argv, 2, 20000);
    long shift = argument(argc, argv, 3, 0);
    allocator *m = gc_start();
    long **vector = gc_new(m, &refs_type, length);
    ROOT(m, vector);
    for (long i = 0; i < length; i++) {
        SET(m, vector[i], gc_new(m, &bytes_type, sizeof(long)));
        *vector[i] = i;
    }
    gc_collect_fully(m);
    uint64_t seed = 1, check = 0;
    for (long round = 0; round < rounds; round++) {
        long *first = vector[0];
        check += *first;
        if (shift) {
            COPY(m, vector, vector + 1, length - 1);
            SET(m, vector[length - 1], first);
            continue;
        }
        for (long i = length - 1; i > 0; i--) {
            long other = next_random(&seed) * (i + 1) >> 31, *held = vector[i];
            SET(m, vector[i], vector[other]);
            SET(m, vector[other], held);
        }
    }
    report(check);
}
