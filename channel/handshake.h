/* How a process joins `memgc record`.
 *
 * It connects to an abstract socket, sends a hello, and gets a welcome and the descriptor of its
 * channel. It maps that and closes both descriptors, so nothing that the program later does to its
 * descriptors, its directory or its privileges can hurt the trace. If it fails, it sends the -errno
 * as an int before it closes.
 *
 * Anybody may connect to such a socket, or bind its name once it is free. So each side shows a
 * secret that only the recorder's descendants have seen.
 */
#ifndef CHANNEL_HANDSHAKE_H
#define CHANNEL_HANDSHAKE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The library that joins on a program's behalf. */
#define PRELOAD_NAME "libmemgc-preload.so"

/* Its value is the text of a `struct invitation`. */
#define HANDSHAKE_VARIABLE "MEMGC_RECORDER"

enum { HANDSHAKE_DIGITS = 16, HANDSHAKE_VERSION = 3 };

struct invitation {
    char socket[HANDSHAKE_DIGITS];
    char hello_secret[HANDSHAKE_DIGITS];
    char welcome_secret[HANDSHAKE_DIGITS];
};

struct hello {
    char secret[HANDSHAKE_DIGITS];
    uint32_t version;
    char executable[PATH_MAX]; /* under valgrind, only the process itself knows */
};

struct welcome {
    char secret[HANDSHAKE_DIGITS];
    double rate;
    uint64_t cpu_period_ns; /* 0 for no CPU samples */
    uint64_t now_ns;        /* by the recorder's monotonic clock */
    /* The parent that reports a dead recorder, or 0 if this is not the first process. */
    int32_t supervisor;
};

static inline socklen_t handshake_address(const struct invitation *invitation,
                                          struct sockaddr_un *address)
{
    static const char prefix[] = "\0memgc-";
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, prefix, sizeof prefix - 1);
    memcpy(address->sun_path + sizeof prefix - 1, invitation->socket, HANDSHAKE_DIGITS);
    return offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + HANDSHAKE_DIGITS;
}

#endif
