/* Changes the code of another process while all of its threads are stopped. */
#ifndef TOOLS_TARGET_CODE_EDIT_H
#define TOOLS_TARGET_CODE_EDIT_H

#include "tools/support/areas.h"
#include "tools/target/proc.h"
#include "tools/target/thread.h"

/* Writes to memory that the process itself may not write, and changes no protection. Up to eight
 * bytes are written in one step. Returns false, with errno set, if it cannot. */
bool code_write(const struct stopped_thread *thread, uint64_t address, const void *data,
                size_t bytes);

/* An instruction, and a copy from which a thread can go on just as well. */
struct code_move {
    uint64_t from, to;
};

/* Has every thread that is about to run one of the instructions run its copy instead: at once, or
 * when it returns from the signal handlers that it is in. `mappings` may be a little out of date.
 * Returns false if a thread cannot be changed. */
bool code_move_threads(struct stopped_threads *threads, const struct area_list *mappings,
                       const struct code_move *moves, size_t count);

#endif
