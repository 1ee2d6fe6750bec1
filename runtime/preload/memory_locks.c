/* Keeps memgc's memory from counting against the program's limit on locked memory.
 *
 * mlockall() fails if the whole address space is larger than that limit. Where only memgc's share
 * makes it so, the program's mappings are locked one by one.
 */
#include "runtime/loader/exports.h"
#include "runtime/loader/files.h"
#include "runtime/loader/imports.h"
#include "runtime/preload/own_mappings.h"
#include "runtime/preload/preload.h"
#include "runtime/producer/process_state.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct locking {
    bool only_counts;
    int flags;
    uint64_t bytes;
};

/* As mlockall(), this ignores pages that cannot be read in. */
static void lock_range(struct locking *locking, struct address_range range)
{
    locking->bytes += range_bytes(range);
    if (locking->only_counts)
        return;
    if (locking->flags & MCL_ONFAULT)
        syscall(SYS_mlock2, range.start, range_bytes(range), (long)MLOCK_ONFAULT);
    else
        syscall(SYS_mlock, range.start, range_bytes(range));
}

/* The kernel joins neighbouring mappings, so one may be partly ours. */
static bool lock_programs_parts(struct address_range mapping, const char *rest, void *context)
{
    (void)rest;
    if (mapping.start > INTPTR_MAX)
        return false; /* the kernel's page of system calls, which is not counted */
    while (mapping.start < mapping.end) {
        struct address_range own = own_mappings_next(mapping.start);
        if (own.start > mapping.start)
            lock_range(context, (struct address_range){mapping.start, MIN(own.start, mapping.end)});
        mapping.start = own.end;
    }
    return true;
}

static bool lock_one_by_one(int flags)
{
    char line[sizeof "ffffffffffffffff-ffffffffffffffff "];
    struct locking locking = {.only_counts = true, .flags = flags};
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        !loader_visit_mappings(line, sizeof line, lock_programs_parts, &locking) ||
        locking.bytes > limit.rlim_cur)
        return false;
    if (flags & MCL_FUTURE && REAL(mlockall)(flags & ~MCL_CURRENT) != 0)
        return false;
    locking.only_counts = false;
    return loader_visit_mappings(line, sizeof line, lock_programs_parts, &locking);
}

EXPORT int mlockall(int flags)
{
    int saved_errno = errno;
    memgc_process_close_other_lanes();
    if (REAL(mlockall)(flags) != 0) {
        if (errno != ENOMEM)
            return -1;
        if (!lock_one_by_one(flags)) {
            errno = ENOMEM;
            return -1;
        }
    }
    own_mappings_unlock();
    errno = saved_errno;
    return 0;
}

static void take_call(const struct import *import, void *ours)
{
    if (strcmp(import->name, "mlockall") == 0 &&
        (import->is_pending || import->target == exports_find_next("mlockall").address))
        import_bind(import, ours);
}

/* Only calls are taken, so the function keeps its address. A module that the loader is still
 * relocating is not yet found by its address. */
void memory_locks_stay(void)
{
    void *ours = exports_find_own("mlockall").address;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        if (loader_module_at(module->l_ld).map == module)
            imports_visit(module, IMPORTS_OF_CALLS, take_call, ours);
}
