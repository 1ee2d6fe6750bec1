/* mlockall() fails if the whole address space is larger than the limit on locked memory, and that
 * includes memgc's share. So the share is made as small as it can be first. */
#include "runtime/loader/exports.h"
#include "runtime/producer/process.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static __typeof__(mlockall) *next_mlockall;

__attribute__((constructor)) static void find_next_mlockall(void)
{
    next_mlockall = exports_find_next("mlockall").address;
}

__attribute__((visibility("default"))) int mlockall(int flags)
{
    memgc_process_narrow();
    return next_mlockall ? next_mlockall(flags) : syscall(SYS_mlockall, flags);
}
