/* The functions whose calls memgc's library wants, in a process that it was loaded into late.
 *
 * The library lists them, and maps room for their trampolines. It never writes to code: memgc reads
 * the table from outside, and patches the entries while every thread is stopped. All that is needed
 * to undo that is in the table, so any memgc can do so, also in a forked child.
 */
#ifndef CHANNEL_ENTRY_TABLE_H
#define CHANNEL_ENTRY_TABLE_H

#include "base/address_range.h"

/* The symbol of the library's `struct entry_table`. A change of layout renames ATTACH_ENTRY. */
#define ENTRY_TABLE "memgc_entry_table"

enum { MOST_ENTRIES = 256, ENTRY_NAME_BYTES = 48, ENTRY_JUMP_BYTES = 5 };
enum { TRAMPOLINE_BYTES = 128, TRAMPOLINE_DATA_BYTES = 32 /* which precede its code */ };

/* A jump at `address`, and the bytes that it takes the place of. Zeros before the first patch. */
struct entry_patch {
    uint64_t address;
    uint8_t jump[ENTRY_JUMP_BYTES], replaced[ENTRY_JUMP_BYTES];
};

struct entry {
    char name[ENTRY_NAME_BYTES];
    struct address_range function;
    uint64_t wrapper;
    /* A call that would return into this range does not go to the wrapper. */
    struct address_range ignored_callers;
    /* TRAMPOLINE_BYTES of executable memory, aligned to that, in reach of a jump. Its first word
     * will be `wrapper`, by which it can be told from other code that is in no module. */
    uint64_t trampoline;
    uint64_t pointer; /* the address of a variable that is to follow `original`, or 0 */

    /* memgc writes these. */
    uint64_t original; /* what to call to get past the patch; at first, the function */
    struct entry_patch patch;
};

struct entry_table {
    uint32_t count;     /* 0 until the rows are complete; always 0 in a preloaded library */
    uint32_t is_wanted; /* somebody records or traces, so the entries should be patched */
    struct entry rows[MOST_ENTRIES];
};

#endif
