#include "tools/target/code_edit.h"

#include "tools/target/machine.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>

enum { PAGE_BYTES = 4096 };

/* Unlike a write to /proc/PID/mem, this works however the kernel was configured. */
bool code_write(const struct stopped_thread *thread, uint64_t address, const void *data,
                size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(long)) {
        size_t piece = MIN(bytes - at, sizeof(long));
        /* A piece at the end of a page is written as the end of a word, since the next page may
         * not be there. */
        size_t before =
            (address + at) % PAGE_BYTES > PAGE_BYTES - sizeof(long) ? sizeof(long) - piece : 0;
        uint64_t place = address + at - before;
        errno = 0;
        long word = piece < sizeof word ? ptrace(PTRACE_PEEKTEXT, thread->id, place, 0L) : 0;
        memcpy((char *)&word + before, (const char *)data + at, piece);
        if (errno != 0 || ptrace(PTRACE_POKETEXT, thread->id, place, word) != 0)
            return false;
    }
    return true;
}

enum {
    /* A stack may lie in a large heap, so this bounds how deep in a handler a thread is sought. */
    MOST_HANDLER_BYTES = 1024 * 1024,
    MOST_STACKS = 4, /* a handler on the alternate stack may have interrupted one on another */
};

/* The end of the registers in a signal frame of x86-64. The last word is the same in all. */
struct saved_registers {
    uint64_t sp, pc, flags, segments;
};

#define USER_SEGMENTS UINT64_C(0x002b000000000033)

struct mover {
    const struct area_list *mappings;
    const struct code_move *moves;
    size_t count;
};

/* Returns 0 for an instruction that has no copy. */
static uint64_t copy_of(const struct mover *mover, uint64_t pc)
{
    for (size_t i = 0; i < mover->count; i++)
        if (mover->moves[i].from == pc)
            return mover->moves[i].to;
    return 0;
}

static struct span stack_above(const struct mover *mover, uint64_t sp)
{
    const struct area *area = SPAN_FIND(mover->mappings->items, mover->mappings->count, sp);
    return (struct span){sp - sp % sizeof sp,
                         MIN(area ? area->span.end : UINT64_MAX, sp + MOST_HANDLER_BYTES)};
}

/* Finds signal frames by their look, which unlike unwinding is quick and needs no tables. One that
 * is left over from an earlier signal may be changed too, and is never read again. Sets *other_sp
 * if a frame leads to another stack. */
static bool move_signal_frames(const struct mover *mover, pid_t id, struct span stack,
                               uint64_t *other_sp)
{
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
    for (uint64_t at = stack.start, bytes; at < stack.end; at += bytes) {
        bytes = PAGE_BYTES - at % PAGE_BYTES;
        if (!proc_read(id, at, words, bytes))
            break;
        for (size_t i = 0; i < bytes / sizeof *words; i++) {
            struct saved_registers saved;
            uint64_t frame = at + i * sizeof *words - offsetof(struct saved_registers, segments);
            if (words[i] != USER_SEGMENTS || !proc_read(id, frame, &saved, sizeof saved))
                continue;
            uint64_t copy = copy_of(mover, saved.pc);
            if (copy &&
                !proc_write(id, frame + offsetof(struct saved_registers, pc), &copy, sizeof copy))
                return false;
            /* On the same stack, what was interrupted lies just above its frame. */
            if (!*other_sp && !span_holds((struct span){frame, stack.end}, saved.sp))
                *other_sp = saved.sp;
        }
    }
    return true;
}

static bool move_thread(const struct mover *mover, struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    uint64_t copy = copy_of(mover, view.pc);
    if (copy) {
        machine_set_pc(&thread->registers, copy);
        if (!thread_set_registers(thread->id, &thread->registers))
            return false;
    }
    uint64_t sp = view.sp;
    for (int stacks = 0; sp && stacks < MOST_STACKS; stacks++) {
        struct span stack = stack_above(mover, sp);
        sp = 0;
        if (!move_signal_frames(mover, thread->id, stack, &sp))
            return false;
    }
    return true;
}

bool code_move_threads(struct stopped_threads *threads, const struct area_list *mappings,
                       const struct code_move *moves, size_t count)
{
    const struct mover mover = {mappings, moves, count};
    for (size_t i = 0; i < threads->count; i++)
        if (!move_thread(&mover, &threads->items[i]))
            return false;
    return true;
}
