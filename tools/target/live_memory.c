#include "tools/target/live_memory.h"

#include "tools/target/target.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool live_memory_open(struct live_memory *memory, pid_t pid)
{
    *memory = (struct live_memory){true, proc_open(pid, "mem", O_RDONLY),
                                   proc_open(pid, "pagemap", O_RDONLY)};
    return memory->contents >= 0 && memory->page_map >= 0;
}

void live_memory_close(struct live_memory *memory)
{
    if (memory->is_open && memory->contents >= 0)
        close(memory->contents);
    if (memory->is_open && memory->page_map >= 0)
        close(memory->page_map);
    *memory = (struct live_memory){0};
}

bool live_memory_read(const struct live_memory *memory, uint64_t address, void *out, size_t bytes)
{
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        ssize_t done = pread(memory->contents, to, bytes, (off_t)address);
        if (done <= 0) {
            done = (ssize_t)MIN(bytes, TARGET_PAGE_BYTES - address % TARGET_PAGE_BYTES);
            memset(to, 0, done);
            is_whole = false;
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

bool live_memory_next_run(const struct live_memory *memory, uint64_t unwanted, struct span *rest,
                          struct span *run)
{
    enum { BATCH = 512 };
    unwanted |= PAGE_IS_GUARD;
    for (*run = (struct span){0}; rest->start < rest->end && run->end == 0;) {
        uint64_t entries[BATCH], page = rest->start / TARGET_PAGE_BYTES;
        size_t count = MIN(BATCH, howmany(rest->end, TARGET_PAGE_BYTES) - page);
        ssize_t bytes = pread(memory->page_map, entries, count * 8, (off_t)page * 8);
        for (size_t i = 0; i < count; i++) {
            bool is_wanted =
                (ssize_t)i >= bytes / 8 ||
                (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwanted));
            if (!is_wanted && run->end != 0)
                break;
            uint64_t end = MIN(rest->end, (page + i + 1) * TARGET_PAGE_BYTES);
            if (is_wanted)
                *run = (struct span){run->end ? run->start : rest->start, end};
            rest->start = end;
        }
    }
    return run->end != 0;
}

bool live_memory_exists(const struct live_memory *memory)
{
    uint64_t entry;
    return pread(memory->page_map, &entry, sizeof entry, 0) == sizeof entry;
}
