/* fragment [MIB [PHASES]]: each phase fills MIB with objects of one size, and keeps one in fifty.
 * The next has another size, and so cannot use the holes. The check is the live KiB at the end,
 * and the final RSS is read after a full collection. */
#include "bench/collector/suite/harness.h"

enum { KEEP_ONE_IN = 50 };

int main(int argc, char **argv)
{
    long mib = argument(argc, argv, 1, 64), phases = argument(argc, argv, 2, 6);
    allocator *m = gc_start();
    void **kept = NULL, **all = NULL;
    ROOT(m, kept);
    ROOT(m, all);
    size_t live_bytes = 0;
    for (long phase = 0; phase < phases; phase++) {
        size_t slots = 3 + 2 * phase, bytes = 8 * (slots + 1);
        for (size_t left = (mib << 20) / bytes; left > 0; left--) {
            void **object = gc_new(m, &refs_type, slots);
            SET(m, object[0], all);
            all = object;
        }
        for (size_t i = 0; all; i++) {
            void **object = all;
            all = object[0];
            SET(m, object[0], i % KEEP_ONE_IN ? NULL : kept);
            if (i % KEEP_ONE_IN == 0) {
                kept = object;
                live_bytes += bytes;
            }
        }
    }
    uint64_t longest_unasked_ns = longest_pause_ns;
    gc_collect_fully(m);
    longest_pause_ns = longest_unasked_ns;
    USE(kept);
    report(live_bytes >> 10);
}
