#include "tools/analysis/verdicts/exit_frees.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

/* An exit frees at least so many times what it allocates, in the last of so many parts of a run. */
enum { FREED_FACTOR = 8, EXIT_PARTS = 4 };

struct held_free {
    struct block block;
    /* The file's figures at the time. */
    double allocated_bytes;
    uint64_t last_allocation_us;
};

static double allocated_since(const struct exit_frees *frees, size_t index)
{
    return frees->analysis->file.allocated_bytes - frees->held[index].allocated_bytes;
}

static void deliver_old(struct exit_frees *frees)
{
    while (frees->first < frees->count &&
           allocated_since(frees, frees->first) >= EXIT_ALLOCATED_BYTES)
        frees->deliver(frees->context, &frees->held[frees->first++].block, false);
    if (frees->first > frees->count / 2) {
        frees->count -= frees->first;
        memmove(frees->held, frees->held + frees->first, frees->count * sizeof *frees->held);
        frees->first = 0;
    }
}

void exit_frees_add(struct exit_frees *frees, const struct block *block)
{
    const struct file_summary *file = &frees->analysis->file;
    deliver_old(frees);
    struct held_free held = {*block, file->allocated_bytes, file->last_allocation_us};
    held.block.at_peak = NULL;
    APPEND(frees->held, frees->count, frees->capacity, held);
}

/* Returns the first free of the exit, or `count` if there is none. */
static size_t find_exit(const struct exit_frees *frees)
{
    size_t start = frees->count;
    if (!analysis_has_exited(frees->analysis))
        return start;
    uint64_t end_us = frees->analysis->file.now_us;
    double freed = 0, best = 0;
    for (size_t i = frees->count; i-- > frees->first;) {
        if (frees->held[i].block.end_us < end_us - end_us / EXIT_PARTS)
            break;
        freed += frees->held[i].block.weight.bytes;
        double excess = freed - FREED_FACTOR * allocated_since(frees, i);
        if (excess > best) {
            best = excess;
            start = i;
        }
    }
    return start;
}

uint64_t exit_frees_finish(struct exit_frees *frees)
{
    deliver_old(frees);
    size_t start = find_exit(frees);
    uint64_t worked_us = start < frees->count ? frees->held[start].last_allocation_us
                                              : frees->analysis->file.last_allocation_us;
    for (size_t i = frees->first; i < frees->count; i++) {
        const struct block *block = &frees->held[i].block;
        frees->deliver(frees->context, block, i >= start && block->born_us <= worked_us);
    }
    free(frees->held);
    frees->held = NULL;
    frees->first = frees->count = frees->capacity = 0;
    return worked_us;
}
