/* The memory of a running process at one instant, read from a forked copy that never runs.
 *
 * A fork does not preserve everything: it leaves out or wipes the areas that the program has marked
 * so, and shared ones go on changing. Those are saved while the program is stopped, and reads find
 * them in their places.
 */
#ifndef TOOLS_TARGET_MEMORY_SNAPSHOT_H
#define TOOLS_TARGET_MEMORY_SNAPSHOT_H

#include "tools/target/target.h"

/* Zeros at first. It begins with a target, whose regions it fills in. */
struct memory_snapshot {
    struct target target;
    pid_t pid;            /* of the process that is open, or 0 */
    int memory, page_map; /* its descriptors */
    struct saved_pages *saved;
    size_t saved_count, saved_capacity;
    struct spans not_forked; /* what is saved or left out, and never read from the copy */
};

/* These three come in this order. Each returns NULL, or a new string that says what is wrong. */

/* Learns what a fork would miss. This is slow, so it comes before the program is stopped. */
char *memory_snapshot_plan(struct memory_snapshot *snapshot, pid_t program);
/* Saves that, from a program that is stopped. */
char *memory_snapshot_save(struct memory_snapshot *snapshot, pid_t program);
char *memory_snapshot_open(struct memory_snapshot *snapshot, pid_t copy);

void memory_snapshot_free(struct memory_snapshot *snapshot);

/* For the `struct target_calls` of such a target. */
bool memory_snapshot_read(struct target *target, uint64_t address, void *out, size_t bytes);
bool memory_snapshot_next_written(struct target *target, struct span *rest, struct span *piece);
bool memory_snapshot_is_intact(struct target *target);

#endif
