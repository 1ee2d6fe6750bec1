/* Has a stopped thread do the remainder of its system call when it goes on.
 *
 * A timeout is changed in its place where the program cannot see that. Otherwise the thread is
 * moved into the stub, with a frame on its stack. There it makes the further calls, adds up their
 * results, and returns to the program with the registers that it had. A signal handler ends those
 * calls as it would have ended the original. None of this needs the tracer, which may be long gone
 * by then.
 */
#ifndef TOOLS_TARGET_RESUMPTION_H
#define TOOLS_TARGET_RESUMPTION_H

#include "tools/target/machine.h"
#include "tools/target/modules.h"

struct resumption {
    struct user_regs_struct registers; /* with which the thread goes on */
    struct remainder_frame frame;
    uint64_t frame_address; /* 0 if it stays where it is */
};

/* For a thread that has just stopped. If it is still in the stub from an earlier stop, its
 * `registers` become those of the program's own call. Returns a new struct for free(), or NULL if
 * the thread is to go on as `registers` say. */
struct resumption *resumption_prepare(const struct modules *modules, struct stopped_thread *thread);

/* Takes the time that the stop has lasted off the timeout. */
void resumption_update(struct resumption *resumption, pid_t id);

#endif
