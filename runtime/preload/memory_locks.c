/* mlockall() fails if the whole address space is larger than the limit on locked memory, and that
 * includes memgc's share. So the share is made as small as it can be first. */
#include "runtime/loader/exports.h"
#include "runtime/producer/process_state.h"

#include <sys/mman.h>

EXPORT int mlockall(int flags)
{
    memgc_process_close_other_lanes();
    return REAL(mlockall)(flags);
}
