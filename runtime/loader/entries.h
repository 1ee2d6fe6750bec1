/* Lists the functions that memgc is to patch, if this library came late: see entry_table.h.
 *
 * Such a library is last in every search, so no call reaches it by name. A patched entry brings it
 * every call, by whatever pointer, and the function keeps its address. That includes the calls that
 * the function's own module makes, which a preloaded library does not see.
 */
#ifndef RUNTIME_LOADER_ENTRIES_H
#define RUNTIME_LOADER_ENTRIES_H

#include "base/address_range.h"

struct entry_request {
    const char *name; /* of the function, as exports_find_next() finds it */
    void *wrapper;    /* NULL for this library's export of that name */
    /* The variable through which the wrapper calls the function, or NULL if it uses REAL(). */
    void *pointer;
    struct address_range ignored_callers;
};

/* Has `list` call entries_add(), unless the table is there already. Returns 0 or -errno. */
int entries_prepare(void (*list)(void));

/* Passes over a function that the process lacks, and one that was added under another name. */
void entries_add(struct entry_request request);

void entries_set_wanted(bool is_wanted);

/* What to call to run a function without coming back to its wrapper. Safe in a signal handler. */
void *entries_original(void *function);

/* For an unwinder, which has no tables for a trampoline: the place in the function at which the
 * stack looks as it does at `pc`. Any other address is returned as it is. */
uintptr_t entries_source_of(uintptr_t pc);

#endif
