/* Preloaded into memgc, this appends to the file $STOPS how long each stop took, in ms: from
 * the first thread that is held to the last that is let go. */
#include "base/clock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DETACH = 17, SEIZE = 0x4206 };

__attribute__((visibility("default"))) long ptrace(int request, pid_t id, void *address,
                                                   void *data);

long ptrace(int request, pid_t id, void *address, void *data)
{
    static uint64_t seized_ns;
    static int held;
    if (request == SEIZE && held == 0)
        seized_ns = monotonic_ns();
    uint64_t held_ns = monotonic_ns() - seized_ns;
    long result = ((long (*)(int, ...))dlsym(RTLD_NEXT, "ptrace"))(request, id, address, data);
    held += request == SEIZE && result == 0;
    FILE *stops = request == DETACH && --held == 0 ? fopen(getenv("STOPS"), "a") : NULL;
    if (stops) {
        fprintf(stops, "%.3f\n", (double)held_ns / 1e6);
        fclose(stops);
    }
    return result;
}
