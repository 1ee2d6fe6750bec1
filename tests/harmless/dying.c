/* Preloaded into memgc, this kills the process that traces, before its call of ptrace() with the
 * number $DIE_AT. It spares the instant from stopping a thread to mending its registers, which
 * memgc-attach(7) names, and does not count the writing of code. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

enum { POKE_TEXT = 4, DETACH = 17, INTERRUPT = 0x4207, GET_SIGNAL_MASK = 0x420a };

__attribute__((visibility("default"))) long ptrace(int request, pid_t id, void *address,
                                                   void *data);

long ptrace(int request, pid_t id, void *address, void *data)
{
    static long calls;
    static bool is_stopping, is_calling;
    is_calling = request == GET_SIGNAL_MASK || (is_calling && request != DETACH);
    is_stopping = !is_calling && request != DETACH && (is_stopping || request == INTERRUPT);
    calls += request != POKE_TEXT;
    const char *number = getenv("DIE_AT");
    if (!is_stopping && number && calls > strtol(number, NULL, 10))
        raise(SIGKILL);
    return ((long (*)(int, ...))dlsym(RTLD_NEXT, "ptrace"))(request, id, address, data);
}
