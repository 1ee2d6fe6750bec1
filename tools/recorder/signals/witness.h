/* A signal does not say whether it was sent to one process or to many. A witness is a process that
 * nobody has a reason to signal by itself, so one that it gets too was sent to many.
 *
 * It is a program of its own, with the recorded command as its arguments. So what picks processes
 * by name, as pkill and pidof do, never takes it for memgc, and `pkill -f` finds it with the
 * program.
 *
 * Its standard input is a socket, on which it answers each question with a bool, until that closes.
 * It starts with all signals blocked.
 */
#ifndef TOOLS_RECORDER_SIGNALS_WITNESS_H
#define TOOLS_RECORDER_SIGNALS_WITNESS_H

#include <stdint.h>

#define WITNESS_NAME "signal-witness"

/* Has it had this signal, by kill(), since then? Each signal makes one answer true. */
struct witness_question {
    int64_t signal;
    uint64_t since_ns; /* by the monotonic clock */
};

#endif
