/* Finds the unwind entry (FDE) for an address in its module's tables. */
#ifndef RUNTIME_UNWIND_TABLES_H
#define RUNTIME_UNWIND_TABLES_H

#include <dlfcn.h>

#include "runtime/unwind/cursor.h"

/* An FDE, with what it takes from its CIE. */
struct fde {
    uintptr_t start, end; /* the code that it describes */
    struct eh_cursor initial_program, program;
    uint64_t code_alignment, data_alignment;
    uint8_t address_encoding;
    bool is_signal_frame;
};

/* All of these may change errno. */

bool memgc_unwind_find_fde(const struct dl_find_object *module, uintptr_t address, struct fde *fde);

/* Whether a return address that has no FDE is the true end of a stack, rather than code that we
 * cannot get past. */
bool memgc_unwind_is_stack_start(const struct dl_find_object *module, uintptr_t return_address);

enum { IDENTITY_NONE, IDENTITY_PERMANENT };

/* dlclose() lets another module take this one's addresses. Returns IDENTITY_PERMANENT if this one
 * cannot be unloaded, or else a hash that tells it from its successors, or IDENTITY_NONE if it has
 * no build id to make one from. */
uint64_t memgc_unwind_identity(const struct dl_find_object *found);

#endif
