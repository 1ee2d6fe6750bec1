/* Sends the calls of a function to another for a while, by changing its first instruction. The
 * function itself cannot be called until the patch is removed.
 */
#ifndef RUNTIME_LOADER_CODE_PATCH_H
#define RUNTIME_LOADER_CODE_PATCH_H

#include <stdbool.h>
#include <stdint.h>

struct code_patch {
    void *function;
    uint64_t saved_code;
};

/* Both return false, with nothing changed, if the system does not let code be written. No thread
 * may be in the function when a patch is applied; any may be calling it when one is removed. */
bool code_patch_apply(struct code_patch *patch, void *function, void *replacement);
bool code_patch_remove(const struct code_patch *patch);

#endif
