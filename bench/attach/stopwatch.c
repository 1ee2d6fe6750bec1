/* Preloaded into memgc, this appends to the file $STOPS how long each thread was held, in ms. */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DETACH = 17, SEIZE = 0x4206 };

__attribute__((visibility("default"))) long ptrace(int request, pid_t id, void *address,
                                                   void *data);

long ptrace(int request, pid_t id, void *address, void *data)
{
    static uint64_t seized_ns;
    if (request == SEIZE)
        seized_ns = monotonic_ns();
    uint64_t held_ns = monotonic_ns() - seized_ns;
    long result = syscall(SYS_ptrace, (long)request, (long)id, address, data);
    FILE *stops = request == DETACH ? fopen(getenv("STOPS"), "a") : NULL;
    if (stops) {
        fprintf(stops, "%.3f\n", (double)held_ns / 1e6);
        fclose(stops);
    }
    return result;
}
