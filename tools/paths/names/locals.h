/* The frames of a stopped thread, and the variables that DWARF places in them. */
#ifndef TOOLS_PATHS_NAMES_LOCALS_H
#define TOOLS_PATHS_NAMES_LOCALS_H

#include "tools/paths/names/types.h"

struct local {
    const char *function;
    const char *name; /* NULL for a whole frame, and for a register that it has in use */
    struct type *type;
    uint64_t address, bytes; /* 0 for a register that has not been saved */
    uint64_t value;          /* of a register, saved or not; else 0 */
};

/* Zeros are an empty list. */
struct locals {
    struct local *items; /* from the innermost frame */
    size_t count, capacity;
};

void locals_list(struct locals *locals, struct types *types, const struct machine_view *registers);

/* What explains that the word at `address`, which is 0 for a register, holds `pointer`: a variable
 * there, or else any that holds the same, or else a frame that does. Sets the pointer's offset in a
 * variable. Returns NULL if nothing does. */
const struct local *locals_find(const struct locals *locals, const struct debug_modules *modules,
                                uint64_t address, uint64_t pointer, uint64_t *offset);

#endif
