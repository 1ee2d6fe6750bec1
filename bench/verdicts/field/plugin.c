/* A library for a server, which loses LEAK_BYTES with each connection that is accepted. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *volatile last;

__attribute__((noinline)) static void planted(void)
{
    const char *setting = getenv("LEAK_BYTES");
    size_t bytes = setting ? strtoul(setting, NULL, 10) : 1;
    void *buffer = malloc(bytes);
    if (buffer)
        last = memset(buffer, 1, bytes);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept4(int listener, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
    int connection = (int)syscall(SYS_accept4, listener, address, length, flags);
    if (connection >= 0)
        planted();
    return connection;
}
