#include "tools/target/safe_point.h"

#include "base/clock.h"
#include "base/hash.h"
#include "channel/entry_table.h"
#include "channel/handshake.h"
#include "tools/target/backtrace.h"
#include "tools/target/machine.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

enum {
    ROOM_BYTES = 48 * 1024, /* for dlopen(), the frame and the call's data */
    MOST_ALLOCATORS = 8,
    START_FRAMES = 4, /* with which libc starts a thread or the program, and _start */
    MOST_PAUSE_NS = 100000,
    REFRESH_NS = 50000000,
};

enum code_kind { CODE_PROGRAM, CODE_LIBC, CODE_FORBIDDEN };

struct code_map {
    struct modules *modules;
    struct module *allocators[MOST_ALLOCATORS]; /* other than libc; memgc's library is one */
    size_t allocator_count;
};

static void find_allocators(struct code_map *code)
{
    struct modules *modules = code->modules;
    modules_dwfl(modules);
    code->allocator_count = 0;
    for (struct module *it = modules->items; it < modules->items + modules->count; it++) {
        bool is_libc_or_program = it == modules->libc || it == modules->program;
        if (!is_libc_or_program && !strstr(it->path, ".so"))
            continue;
        dwfl_module_eh_cfi(it->dwfl, &(Dwarf_Addr){0}); /* now, and not while a thread is stopped */
        if (!is_libc_or_program && code->allocator_count < MOST_ALLOCATORS &&
            (module_symbol(it, "malloc") || module_symbol(it, "GC_malloc")))
            code->allocators[code->allocator_count++] = it;
    }
}

/* Such code is a part of the allocator or of libc, and hides its callers from the unwinder. */
static bool is_trampoline(const struct modules *modules, uint64_t address)
{
    uint64_t wrapper = 0;
    proc_read(modules->pid, address - address % TRAMPOLINE_BYTES, &wrapper, sizeof wrapper);
    const struct module *module = modules_at(modules, wrapper);
    return module && strstr(module->path, PRELOAD_NAME);
}

static enum code_kind kind_of(const struct code_map *code, uint64_t address)
{
    struct module *module = modules_at(code->modules, address);
    if (!module)
        return address && !is_trampoline(code->modules, address) ? CODE_PROGRAM : CODE_FORBIDDEN;
    for (size_t i = 0; i < code->allocator_count; i++)
        if (module == code->allocators[i])
            return CODE_FORBIDDEN;
    if (module == code->modules->loader)
        return CODE_FORBIDDEN;
    bool is_vdso = strcmp(module->path, "[vdso]") == 0;
    return module == code->modules->libc || is_vdso ? CODE_LIBC : CODE_PROGRAM;
}

bool thread_has_stack_room(const struct modules *modules, const struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    const struct area *stack = SPAN_FIND(modules->mappings.items, modules->mappings.count, view.sp);
    if (!stack)
        return false;
    /* The first stack grows, but only when the thread itself touches it. */
    if (strcmp(stack->name, "[stack]") == 0)
        return view.sp - stack->span.start >= ROOM_BYTES / 4;
    /* glibc keeps a thread's own data at the top of its stack, and a guard below. */
    bool has_guard = stack > modules->mappings.items && stack[-1].span.end == stack->span.start &&
                     !stack[-1].is_readable;
    return has_guard && view.sp < view.thread_pointer && view.thread_pointer < stack->span.end &&
           view.sp - stack->span.start >= ROOM_BYTES;
}

/* The kernel would not know afterwards that such a sequence had been interrupted. */
static bool is_in_restartable_sequence(pid_t id, uint64_t pc)
{
    struct __ptrace_rseq_configuration area;
    struct rseq_cs sequence;
    uint64_t current;
    return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, id, sizeof area, &area) > 0 &&
           proc_read(id, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &current,
                     sizeof current) &&
           proc_read(id, current, &sequence, sizeof sequence) &&
           pc - sequence.start_ip < sequence.post_commit_offset;
}

/* How many frames of libc may be innermost. libc waits for its own locks with a plain FUTEX_WAIT,
 * some frames down, and for conditions, semaphores and threads with the other kind. A system call
 * that the program makes through one small wrapper is harmless too. */
static size_t libc_frames_allowed(const struct machine_view *view)
{
    bool waits_for_others = view->system_call == SYS_read || view->system_call == SYS_readv ||
                            (view->system_call == SYS_futex &&
                             (view->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
    if (machine_is_idle_call(view->system_call) || (waits_for_others && view->was_waiting))
        return BACKTRACE_MOST_FRAMES;
    bool is_plain = view->was_waiting || view->system_call == SYS_read ||
                    view->system_call == SYS_write || view->system_call == SYS_sched_yield;
    return is_plain ? 1 : 0;
}

/* memgc's wrappers of the waits for a child hold nothing while they wait. */
static bool is_wait_wrapper(const struct code_map *code, long system_call, uint64_t address)
{
    const struct module *module = modules_at(code->modules, address);
    return (system_call == SYS_wait4 || system_call == SYS_waitid) && module &&
           strstr(module->path, PRELOAD_NAME);
}

static bool is_safe(const struct code_map *code, const struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    size_t allowed = libc_frames_allowed(&view);
    enum code_kind kind = kind_of(code, view.pc);
    if (thread->is_suspended || kind == CODE_FORBIDDEN || (kind == CODE_LIBC && allowed == 0) ||
        !thread_has_stack_room(code->modules, thread) ||
        is_in_restartable_sequence(thread->id, view.pc))
        return false;

    struct backtrace stack;
    thread_backtrace(thread, code->modules, &stack);
    size_t count = stack.count, at = 0;
    while (at < count && at < allowed &&
           (kind_of(code, stack.frames[at]) == CODE_LIBC ||
            is_wait_wrapper(code, view.system_call, stack.frames[at])))
        at++;
    size_t first_own = at;
    while (at < count && kind_of(code, stack.frames[at]) == CODE_PROGRAM)
        at++;
    if (at == first_own || count == BACKTRACE_MOST_FRAMES || count - at > START_FRAMES)
        return false;
    for (; at < count; at++)
        if (kind_of(code, stack.frames[at]) == CODE_FORBIDDEN)
            return false;
    return true;
}

/* Returns 0 with a thread stopped, -EAGAIN, or another -errno. */
static int try_threads(const struct code_map *code, bool sleepers_only,
                       struct stopped_thread *thread)
{
    pid_t *ids;
    size_t count = proc_threads(code->modules->pid, &ids);
    int result = -ESRCH;
    for (size_t i = 0; i < count && (result == -ESRCH || result == -EAGAIN); i++) {
        bool is_skipped =
            (sleepers_only && proc_state(ids[i]) != 'S') || thread_is_uninterruptible(ids[i]);
        int error = is_skipped ? -EAGAIN : thread_stop(ids[i], thread);
        if (!error && !is_safe(code, thread)) {
            thread_release(thread);
            error = -EAGAIN;
        }
        if (error != -ESRCH)
            result = error;
    }
    free(ids);
    return result;
}

int safe_point_stop(struct modules *modules, uint64_t timeout_ns, struct stopped_thread *thread)
{
    struct code_map code = {.modules = modules};
    find_allocators(&code);
    prctl(PR_SET_TIMERSLACK, 1L);
    uint64_t start_ns = monotonic_ns(), refreshed_ns = start_ns;
    /* A thread that sleeps is the least likely to hold a lock of the program's, or to have work to
     * do. */
    int result = try_threads(&code, true, thread);
    for (uint64_t now_ns; result == -EAGAIN && (now_ns = monotonic_ns()) - start_ns < timeout_ns;) {
        if (now_ns - refreshed_ns > REFRESH_NS) {
            modules_refresh(modules);
            find_allocators(&code);
            refreshed_ns = monotonic_ns();
        }
        /* An uneven pause, so as not to meet a loop at the same place each time. */
        nanosleep(&(struct timespec){.tv_nsec = (long)(hash_word(now_ns) % MOST_PAUSE_NS)}, NULL);
        result = try_threads(&code, false, thread);
    }
    return result;
}
