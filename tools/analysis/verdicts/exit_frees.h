/* Tells the frees of a program's exit from those of its work.
 *
 * An exit may begin in main(), in an interpreter or in exit(), so no one call marks it. It is known
 * by its shape: the last stretch of a process that has exited, in which far more is freed than is
 * allocated. So each free is held back until enough has been allocated after it.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_EXIT_FREES_H
#define TOOLS_ANALYSIS_VERDICTS_EXIT_FREES_H

#include "tools/analysis/analysis.h"

/* Set the first three members, and zero the rest. */
struct exit_frees {
    const struct analysis *analysis;
    /* Gets each block that was held back. Its `at_peak` is NULL. */
    void (*deliver)(void *context, const struct block *block, bool by_exit);
    void *context;

    struct held_free *held;
    size_t first, count, capacity;
};

/* At the block's death. */
void exit_frees_add(struct exit_frees *frees, const struct block *block);
/* At the end of a file: delivers all that is left. Returns the time of the last allocation before
 * the exit, or else of the last of all. */
uint64_t exit_frees_finish(struct exit_frees *frees);

/* An exit allocates less than this. */
#define EXIT_ALLOCATED_BYTES (2.0 * 1024 * 1024)

#endif
