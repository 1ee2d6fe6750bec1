/* Patches the entries that memgc's library has listed in a process, and restores them: see
 * channel/entry_table.h. Every entry is patched or none, since a missed free() reads as a leak.
 *
 * All is planned while the process runs, and it is stopped only for the writing. After each single
 * write the program works as it did, so memgc may die at any point. The trampolines stay for good,
 * since a thread may be in one at any later time.
 */
#ifndef TOOLS_ATTACH_ENTRY_PATCHES_H
#define TOOLS_ATTACH_ENTRY_PATCHES_H

#include "tools/attach/refusal.h"

struct entry_patches;

/* What would keep the main functions of the process's malloc from being patched. This needs no
 * library in the process, and touches nothing. */
struct refusal entry_patches_foresee(const struct modules *modules);

/* Changes nothing. Sets *out, to be freed in any case. */
struct refusal entry_patches_plan(pid_t pid, struct entry_patches **out);
struct refusal entry_patches_apply(struct entry_patches *patches);
void entry_patches_free(struct entry_patches *patches);

enum patch_state {
    PATCHES_ABSENT,
    PATCHES_AWAITED, /* the library wants its calls, and no entry is patched yet */
    PATCHES_PRESENT,
};

enum patch_state entry_patches_state(pid_t pid);

/* Does nothing, and stops nothing, if there is no patch or the library still wants its calls. */
struct refusal entry_patches_remove(pid_t pid);

#endif
