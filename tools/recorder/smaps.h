/* What a process's resident pages are for, from the text of /proc/PID/smaps. */
#ifndef TOOLS_RECORDER_SMAPS_H
#define TOOLS_RECORDER_SMAPS_H

#include "trace/facts.h"

#include <stdint.h>
#include <stdio.h>

struct smaps {
    uint64_t resident_bytes[PAGE_KINDS];
    uint64_t share_bytes[PAGE_KINDS]; /* each page divided among the processes that map it */
};

/* Reads and closes `text`. The memory that the process shares with the recorder is left out. */
struct smaps smaps_read(FILE *text);

#endif
