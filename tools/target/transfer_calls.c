#include "tools/target/transfer_calls.h"

#include "tools/support/memory.h"

#include <poll.h>
#include <sys/syscall.h>

enum { NO_FLAGS = -1 };

static const struct transfer transfers[] = {
    {SYS_read, POLLIN, ONE_BUFFER, NO_FLAGS},
    {SYS_pread64, POLLIN, ONE_BUFFER, NO_FLAGS},
    {SYS_readv, POLLIN, VECTOR, NO_FLAGS},
    {SYS_recvfrom, POLLIN, ONE_BUFFER, 3},
    {SYS_recvmsg, POLLIN, MESSAGE, 2},
    {SYS_recvmmsg, POLLIN, NO_BUFFER, 3},
    {SYS_accept, POLLIN, NO_BUFFER, NO_FLAGS},
    {SYS_accept4, POLLIN, NO_BUFFER, NO_FLAGS},
    {SYS_write, POLLOUT, ONE_BUFFER, NO_FLAGS},
    {SYS_writev, POLLOUT, VECTOR, NO_FLAGS},
    {SYS_sendto, POLLOUT, ONE_BUFFER, 3},
    {SYS_sendmsg, POLLOUT, MESSAGE, 2},
    {SYS_sendfile, POLLOUT, NO_BUFFER, NO_FLAGS},
    {SYS_connect, POLLOUT, NO_BUFFER, NO_FLAGS},
};

const struct transfer *transfer_find(long number)
{
    for (size_t i = 0; i < LENGTH_OF(transfers); i++)
        if (transfers[i].number == number)
            return &transfers[i];
    return NULL;
}

uint64_t transfer_flags(const struct transfer *transfer, const struct system_call *call)
{
    return transfer->flags_argument == NO_FLAGS ? 0 : call->arguments[transfer->flags_argument];
}
