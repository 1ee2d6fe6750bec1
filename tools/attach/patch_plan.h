/* Works out how to send the calls of an x86-64 function to a wrapper. This only computes bytes, and
 * it does not matter how the function was found or who writes them.
 *
 *     function:  first instruction          trampoline:  undo the first instruction
 *                jmp trampoline                          if the caller is not ignored, jmp wrapper
 *     rest:      ...                        original:    first instruction
 *                                                        the instructions that the jump covers
 *                                                        jmp rest
 *
 * The first instruction stays where it is if it can be undone or repeated, as nearly all can. A
 * uprobe that is set there later runs it from the file, and goes on at the second: that must not be
 * the middle of the jump.
 */
#ifndef TOOLS_ATTACH_PATCH_PLAN_H
#define TOOLS_ATTACH_PATCH_PLAN_H

#include "channel/entry_table.h"
#include "tools/target/code_edit.h"

/* Functions are padded to this, and the jump may cover the padding of a short one. */
enum { FUNCTION_ALIGNMENT = 16 };

struct patch_plan {
    struct entry_patch patch;
    uint64_t original;
    uint8_t trampoline[TRAMPOLINE_BYTES];
    size_t trampoline_bytes;
    /* The instructions that begin inside the jump, and their copies. */
    struct code_move moves[ENTRY_JUMP_BYTES - 1];
    size_t move_count;
};

/* How many bytes the planner reads: the function, and its padding. */
static inline size_t patch_plan_code_bytes(struct address_range function)
{
    return range_bytes(function) + -function.end % FUNCTION_ALIGNMENT;
}

/* `code` is those bytes, without any patch. Returns NULL, or why the function cannot be patched, in
 * words that follow its name. */
const char *patch_plan_make(const struct entry *entry, const uint8_t *code,
                            struct patch_plan *plan);

#endif
