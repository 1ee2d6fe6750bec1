/* Keeps a trace file locked without a descriptor, so that a thousand processes need no more
 * descriptors than one. A lock belongs to the open file, and a mapping keeps that alive. */
#ifndef TOOLS_RECORDER_LOCK_HOLDER_H
#define TOOLS_RECORDER_LOCK_HOLDER_H

#include "encoder/output_file.h"

/* Zeros at first. */
struct lock_holder {
    void *claim;  /* holds the writer's lock */
    void *answer; /* holds the answer to a request for root paths */
    int64_t answered;
};

/* Closes the descriptor, unless the file cannot be mapped. `answered` is the latest request that
 * has been answered, or 0. */
void lock_holder_close_file(struct lock_holder *locks, struct output_file *file, int64_t answered);
/* Opens the file again, even if it has been moved. Returns 0 or -errno. */
int lock_holder_reopen_file(const struct lock_holder *locks, struct output_file *file);
/* Gives up the locks that the file's present descriptor does not hold. */
void lock_holder_release(struct lock_holder *locks);

#endif
