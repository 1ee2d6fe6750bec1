#include "runtime/loader/entries.h"

#include "channel/entry_table.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/near_pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { PAGE_BYTES = 4096 };

/* Protected, so that the library's own references need no lookup. */
__attribute__((visibility("protected"))) struct entry_table table __asm__(ENTRY_TABLE);

/* The rows so far, while the table is being made. */
static uint32_t row_count;
static int first_error;

/* Follows the last row's trampoline, if that is in reach and its page is not full. */
static uintptr_t place_trampoline(const void *function)
{
    uintptr_t next = row_count ? table.rows[row_count - 1].trampoline + TRAMPOLINE_BYTES : 0;
    if (next % PAGE_BYTES != 0 && near_page_reaches((void *)next, function))
        return next;
    return (uintptr_t)near_page_map(function, PROT_READ | PROT_EXEC);
}

static bool is_listed(const void *function)
{
    for (uint32_t i = 0; i < row_count; i++)
        if (table.rows[i].function.start == (uintptr_t)function)
            return true;
    return false;
}

void entries_add(struct entry_request request)
{
    struct export found = exports_find_next(request.name);
    void *wrapper = request.wrapper ? request.wrapper : exports_find_own(request.name).address;
    if (first_error || !found.address || !wrapper || is_listed(found.address))
        return;
    uintptr_t trampoline = row_count < MOST_ENTRIES ? place_trampoline(found.address) : 0;
    if (!trampoline) {
        first_error = -ENOMEM;
        return;
    }
    struct entry *row = &table.rows[row_count++];
    *row = (struct entry){
        .function = range_at((uintptr_t)found.address, found.bytes),
        .wrapper = (uintptr_t)wrapper,
        .ignored_callers = request.ignored_callers,
        .trampoline = trampoline,
        .pointer = (uintptr_t)request.pointer,
        .original = (uintptr_t)found.address,
    };
    memcpy(row->name, request.name, strnlen(request.name, sizeof row->name - 1));
}

/* After a failure, the rows so far and their pages serve the next try. */
int entries_prepare(void (*list)(void))
{
    if (table.count > 0)
        return 0;
    first_error = 0;
    list();
    if (!first_error)
        __atomic_store_n(&table.count, row_count, __ATOMIC_RELEASE);
    return first_error;
}

void entries_set_wanted(bool is_wanted)
{
    table.is_wanted = is_wanted;
}

void *entries_original(void *function)
{
    uint32_t count = __atomic_load_n(&table.count, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < count; i++)
        if (table.rows[i].function.start == (uintptr_t)function)
            return (void *)table.rows[i].original;
    return function;
}

/* Before `original` the stack is as at the call, but for the instruction that undoes the first. A
 * branch that has grown in the copy makes the result a few bytes late. */
uintptr_t entries_source_of(uintptr_t pc)
{
    uint32_t count = __atomic_load_n(&table.count, __ATOMIC_ACQUIRE);
    for (const struct entry *row = table.rows; row < table.rows + count; row++) {
        if (!range_holds(range_at(row->trampoline, TRAMPOLINE_BYTES), pc))
            continue;
        if (pc >= row->original)
            return MIN(row->function.start + (pc - row->original), row->function.end - 1);
        return pc == row->trampoline + TRAMPOLINE_DATA_BYTES ? row->patch.address
                                                             : row->function.start;
    }
    return pc;
}
