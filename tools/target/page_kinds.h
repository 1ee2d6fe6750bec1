/* What a process's resident pages are for, from the text of /proc/PID/smaps. */
#ifndef TOOLS_TARGET_PAGE_KINDS_H
#define TOOLS_TARGET_PAGE_KINDS_H

#include "trace/facts.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct page_kinds {
    uint64_t resident_bytes[PAGE_KINDS];
    uint64_t share_bytes[PAGE_KINDS]; /* each page divided among the processes that map it */
};

/* Reads and closes `text`. The memory that the process shares with the recorder is left out. */
struct page_kinds page_kinds_read(pid_t pid, FILE *text);

#endif
