#include "runtime/preload/preload.h"

#include "runtime/adapters/adapter.h"
#include "runtime/preload/exec_environment.h"
#include "runtime/preload/old_glibc.h"
#include "runtime/unwind/spare_stack.h"

#include <stdlib.h>

static bool is_off_in_environment(enum adapter_number adapter)
{
    const char *value = adapter_variable(adapter) ? getenv(adapter_variable(adapter)) : NULL;
    return value && strcmp(value, "0") == 0;
}

static _Atomic uint32_t disabled_mask;

void adapters_start(uint32_t disabled)
{
    for (unsigned i = 0; i < ADAPTER_COUNT; i++) {
        if (is_off_in_environment(i))
            disabled |= 1u << i;
        if (adapter_table[i]->start && !(disabled & 1u << i))
            adapter_table[i]->start();
    }
    disabled_mask = disabled;
}

uint32_t adapters_disabled(void)
{
    return disabled_mask;
}

static void after_fork(void)
{
    ADAPTERS_CALL(after_fork);
}

static void poll_each(void *unused)
{
    (void)unused;
    ADAPTERS_CALL(poll);
}

/* An allocator takes its locks to report, which is safe on a spare stack only with no other thread.
 */
static void poll_adapters(void)
{
    if (glibc_is_single_threaded())
        memgc_call_with_room(poll_each, NULL);
    else
        poll_each(NULL);
}

/* An adapter whose functions the program calls must also be ready for calls before this. */
__attribute__((constructor)) static void init_adapters(void)
{
    KEEP_ERRNO;
    memgc_producer_watch_forks(after_fork);
    memgc_producer_watch_usage(poll_adapters);
    ADAPTERS_CALL(init);
    if (glibc_is_too_old())
        return;
    if (!exports_came_late())
        adapters_start(exec_environment_restore());
    dlopen_hook_start();
    ADAPTERS_CALL(describe_heap, snapshots_directory.heaps);
    snapshots_directory.self = (uintptr_t)&snapshots_directory;
}
