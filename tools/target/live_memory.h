/* The memory of a live process, read so that its pages stay shared with its forks.
 *
 * process_vm_readv() pins what it reads, and the kernel gives a process its own copy of a page
 * before it pins that. /proc/PID/mem pins nothing, and also reads pages that are protected.
 */
#ifndef TOOLS_TARGET_LIVE_MEMORY_H
#define TOOLS_TARGET_LIVE_MEMORY_H

#include "tools/support/spans.h"

#include <sys/types.h>

/* Bits of an entry of /proc/PID/pagemap. Before Linux 6.15, a guard page shows only as swapped. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_GUARD (UINT64_C(1) << 58)

/* Zeros while it is closed. */
struct live_memory {
    bool is_open;
    int contents, page_map;
};

/* Returns false with errno set. Close it either way. */
bool live_memory_open(struct live_memory *memory, pid_t pid);
void live_memory_close(struct live_memory *memory);

/* What cannot be read is given as zeros, and the result is then false. */
bool live_memory_read(const struct live_memory *memory, uint64_t address, void *out, size_t bytes);

/* Takes from the front of `rest` the next run of pages that are in memory or in swap, and have none
 * of the `unwanted` bits. Returns false if there is none. */
bool live_memory_next_run(const struct live_memory *memory, uint64_t unwanted, struct span *rest,
                          struct span *run);

/* False once the process has ended. */
bool live_memory_exists(const struct live_memory *memory);

#endif
