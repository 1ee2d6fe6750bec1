/* The system calls that wait on the descriptor in their first argument, which may be a socket with
 * a timeout. */
#ifndef TOOLS_TARGET_TRANSFER_CALLS_H
#define TOOLS_TARGET_TRANSFER_CALLS_H

#include "tools/target/thread_activity.h"

struct transfer {
    long number;
    short direction; /* POLLIN or POLLOUT */
    enum buffer_form { NO_BUFFER, ONE_BUFFER, VECTOR, MESSAGE } form;
    int flags_argument;
};

/* NULL for any other call. */
const struct transfer *transfer_find(long number);

/* The call's MSG_ flags, or 0 if it takes none. */
uint64_t transfer_flags(const struct transfer *transfer, const struct system_call *call);

#endif
