#include "tools/recorder/nudge.h"

#include "base/nudge.h"
#include "tools/support/areas.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <unistd.h>

static void nudge_if_marked(int memory, uint64_t page, uint64_t page_bytes)
{
    const uint64_t zero = 0;
    struct nudge_mark mark;
    if (pread(memory, &mark, sizeof mark, (off_t)page) == sizeof mark &&
        mark.signature == nudge_signature(page) && mark.limit_offset <= page_bytes - sizeof zero)
        (void)!pwrite(memory, &zero, sizeof zero, (off_t)(page + mark.limit_offset));
}

void nudge_mutators(pid_t pid)
{
    /* This file stays with one program, so no write can land in the next that is executed. */
    int memory = proc_open(pid, "mem", O_RDWR);
    if (memory < 0)
        return;
    uint64_t page_bytes = (uint64_t)getpagesize();
    struct areas areas = areas_of_process(pid);
    for (struct area area; areas_next(&areas, &area);)
        if (area.end - area.start == page_bytes && area.is_writable && area.inode == 0)
            nudge_if_marked(memory, area.start, page_bytes);
    areas_close(&areas);
    close(memory);
}
