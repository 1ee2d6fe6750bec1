/* The areas of a process's address space, from the text of /proc/PID/maps or /proc/PID/smaps. */
#ifndef TOOLS_SUPPORT_AREAS_H
#define TOOLS_SUPPORT_AREAS_H

#include "tools/support/spans.h"

#include <stdio.h>

struct area {
    struct span span;
    bool is_readable, is_writable, is_executable, is_shared;
    uint64_t offset, device, inode;
    const char *name; /* a path, a word in brackets such as "[heap]", or "" */
    bool is_deleted;  /* the file is; its name is given without the kernel's remark */

    /* Only smaps has these. */
    uint64_t rss_bytes, pss_bytes, anonymous_bytes, hugetlb_bytes, swap_bytes;
    bool has_small_pages; /* it may have no huge ones, as after MAP_STACK */
    bool is_unforked;     /* a fork leaves it out, or wipes it */
    bool may_be_written;  /* mprotect() could allow that */
    bool is_device;       /* to read it may have effects */
};

struct areas {
    FILE *text;
    struct areas_line {
        char *text;
        size_t capacity;
    } heading, next;
    bool has_next;
};

/* Takes `text` over. It may be NULL. */
struct areas areas_of_text(FILE *text);

/* Gives the areas from the lowest up. Each name lasts until the next call. */
bool areas_next(struct areas *areas, struct area *area);
void areas_close(struct areas *areas);

#endif
