#include "tools/target/safe_point.h"

#include "base/clock.h"
#include "base/hash.h"
#include "channel/entry_table.h"
#include "channel/handshake.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/target/backtrace.h"
#include "tools/target/machine.h"
#include "tools/target/thread_stack.h"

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
    WRAPPER_BYTES = 64, /* of read() or write(), if they leave the call to a shared function */
    REFRESH_NS = 50000000,
    /* A thread that is asleep where it was found unsafe is left alone for this long. */
    RETRY_NS = 250000000,
    IDLE_PAUSE_NS = 1000000,
    /* How long to go on while every thread is such a one. */
    IDLE_PATIENCE_NS = 1000000000,
    /* For so many rounds, an addressee is tried only if no other thread can be. */
    CHOOSY_ROUNDS = 50,
};

enum code_kind { CODE_PROGRAM, CODE_LIBC, CODE_SIGNAL_RETURN, CODE_FORBIDDEN };

/* Functions of libc that hold no lock at any point, and in which programs take their signals. */
static const char *const lock_free_names[] = {
    "clock_nanosleep", "epoll_pwait", "epoll_wait",      "nanosleep", "pause",       "poll",
    "ppoll",           "pselect",     "pthread_sigmask", "select",    "sigprocmask", "sigsuspend",
};

struct code_map {
    struct modules *modules;
    struct module *allocators[MOST_ALLOCATORS]; /* other than libc; memgc's library is one */
    size_t allocator_count;
    uint64_t read, write; /* libc's */
    struct span lock_free[LENGTH_OF(lock_free_names)];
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
    if (address == 0)
        return CODE_SIGNAL_RETURN;
    struct module *module = modules_at(code->modules, address);
    if (!module)
        return is_trampoline(code->modules, address) ? CODE_FORBIDDEN : CODE_PROGRAM;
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
    return thread_stack_has(modules, thread, ROOM_BYTES);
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

enum libc_use {
    LIBC_AT_WORK,    /* it may hold any lock */
    LIBC_IN_WRAPPER, /* harmless if the program has made the system call, and not libc for itself */
    LIBC_WAITING,    /* for something outside */
};

/* libc waits for its own locks with a plain FUTEX_WAIT, and for conditions, semaphores and threads
 * with the other kind. malloc_stats() writes with a lock held, and free() reads a setting. */
static enum libc_use libc_use_of(const struct machine_view *view)
{
    long call = view->system_call;
    bool is_lock = call == SYS_futex && (view->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
    bool is_write = call == SYS_write || call == SYS_writev;
    if (machine_is_idle_call(call) || (view->was_waiting && !is_lock && !is_write))
        return LIBC_WAITING;
    bool is_plain = view->was_waiting || call_is_ended_by_wakeup(call) || call == SYS_getrandom ||
                    call == SYS_sched_yield;
    return is_plain ? LIBC_IN_WRAPPER : LIBC_AT_WORK;
}

/* `count` frames of libc are innermost. From glibc 2.41 a wrapper has several. */
static bool is_harmless_in_libc(const struct code_map *code, enum libc_use use,
                                const struct backtrace *stack, size_t count)
{
    if (count == 0 || use == LIBC_WAITING)
        return true;
    uint64_t entered = stack->frames[count - 1];
    return use == LIBC_IN_WRAPPER && (count == 1 || entered - code->read < WRAPPER_BYTES ||
                                      entered - code->write < WRAPPER_BYTES);
}

/* memgc's wrappers of the waits for a child hold nothing while they wait. */
static bool is_wait_wrapper(const struct code_map *code, long system_call, uint64_t address)
{
    const struct module *module = modules_at(code->modules, address);
    return (system_call == SYS_wait4 || system_call == SYS_waitid) && module &&
           strstr(module->path, PRELOAD_NAME);
}

static const char *forbidden_reason(const struct code_map *code, uint64_t address)
{
    return modules_at(code->modules, address) == code->modules->loader
               ? "inside the loader, or a constructor"
               : "inside an allocator";
}

static const char IN_LIBC[] = "inside the C library, or a callback of it";
static const char ON_OTHER_STACK[] = "on a coroutine's stack, or one with little room";

static const char IN_HANDLER[] = "inside a signal handler that has interrupted the C library";

/* Returns the first frame from `at` on that is of another kind, or the count. */
static size_t skip_frames(const struct code_map *code, const struct backtrace *stack, size_t at,
                          enum code_kind kind)
{
    while (at < stack->count && kind_of(code, stack->frames[at]) == kind)
        at++;
    return at;
}

static bool is_lock_free(const struct code_map *code, uint64_t address)
{
    for (size_t i = 0; i < LENGTH_OF(code->lock_free); i++)
        if (span_holds(code->lock_free[i], address))
            return true;
    return false;
}

/* Moves *at past the program's frames, and past each signal that came at a safe point. A server
 * that forks in a handler has children that never leave it. Returns false at any other signal. */
static bool skip_program(const struct code_map *code, const struct backtrace *stack, size_t *at)
{
    for (;;) {
        *at = skip_frames(code, stack, *at, CODE_PROGRAM);
        if (*at == stack->count || kind_of(code, stack->frames[*at]) != CODE_SIGNAL_RETURN)
            return true;
        size_t interrupted = *at + 1;
        *at = skip_frames(code, stack, interrupted, CODE_LIBC);
        if (*at == stack->count ||
            (*at > interrupted && !is_lock_free(code, stack->frames[*at - 1])))
            return false;
    }
}

static const char *find_hazard_on_stack(const struct code_map *code,
                                        const struct machine_view *view,
                                        const struct backtrace *stack)
{
    size_t count = stack->count, at = 0;
    if (count == 0 || count == BACKTRACE_MOST_FRAMES)
        return "with a stack that cannot be unwound to its end";
    while (at < count && (kind_of(code, stack->frames[at]) == CODE_LIBC ||
                          is_wait_wrapper(code, view->system_call, stack->frames[at])))
        at++;
    for (size_t i = at; i < count; i++)
        if (kind_of(code, stack->frames[i]) == CODE_FORBIDDEN)
            return forbidden_reason(code, stack->frames[i]);
    if (at == count || !is_harmless_in_libc(code, libc_use_of(view), stack, at))
        return IN_LIBC;
    if (!skip_program(code, stack, &at))
        return IN_HANDLER;
    if (count - at > START_FRAMES)
        return IN_LIBC;
    /* libc starts a thread with two frames, and makecontext() with one. Such a stack may be an
     * array on the thread's own, with frames below it that are in use. */
    bool is_context =
        at < count && (at + 1 == count || kind_of(code, stack->frames[at + 1]) != CODE_LIBC);
    return is_context ? ON_OTHER_STACK : NULL;
}

/* NULL if the thread is at a safe point. */
static const char *find_hazard(const struct code_map *code, const struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    enum code_kind kind = kind_of(code, view.pc);
    if (thread->is_suspended)
        return "stopped";
    if (kind == CODE_FORBIDDEN)
        return forbidden_reason(code, view.pc);
    if (kind == CODE_LIBC && libc_use_of(&view) == LIBC_AT_WORK)
        return IN_LIBC;
    if (!thread_has_stack_room(code->modules, thread))
        return ON_OTHER_STACK;
    if (is_in_restartable_sequence(thread->id, view.pc))
        return "inside a restartable sequence";
    struct backtrace stack;
    thread_backtrace(thread, code->modules, &stack);
    return find_hazard_on_stack(code, &view, &stack);
}

struct search {
    struct code_map code;
    struct map unsafe_waits; /* by wait_key() */
    unsigned round;
    uint64_t last_awake_ns; /* when a thread was last seen anywhere but in an unsafe wait */
    const char *hazard;
};

static uint64_t wait_key(uint64_t sp, uint64_t pc)
{
    return hash_word(sp) ^ pc;
}

/* Returns 0 with the thread stopped, -EAGAIN, or another -errno. */
static int try_thread(struct search *search, const struct thread_activity *activity,
                      struct stopped_thread *thread)
{
    int error = thread_stop_shielded(search->code.modules, activity->id, thread);
    if (error)
        return error == -ESRCH ? -EAGAIN : error;
    const char *hazard = find_hazard(&search->code, thread);
    if (!hazard)
        return 0;
    search->hazard = hazard;
    struct machine_view view = machine_view(thread_next_registers(thread));
    if (view.was_waiting)
        map_set(&search->unsafe_waits, wait_key(view.sp, view.pc), 1);
    else if (!thread->is_suspended)
        search->last_awake_ns = monotonic_ns();
    thread_release(thread);
    return -EAGAIN;
}

static bool is_worth_stopping(struct search *search, const struct thread_activity *activity)
{
    if (activity->state == 'T')
        search->hazard = "stopped";
    else if (thread_is_uninterruptible(activity))
        search->hazard = "in a system call that cannot be stopped unnoticed";
    else if (!activity->is_kernel_worker && activity->state && !strchr("ZX", activity->state))
        return !activity->sp ||
               !map_get(&search->unsafe_waits, wait_key(activity->sp, activity->pc));
    return false;
}

/* A sleeping thread has no work to do, and to stop one that is no addressee disturbs no other. So
 * those come first. Sets *has_tried if it has stopped any. */
static int try_threads(struct search *search, struct stopped_thread *thread, bool *has_tried)
{
    pid_t *ids;
    size_t count = proc_threads(search->code.modules->pid, &ids), later = 0;
    struct thread_activity *postponed = must_alloc(count + 1, sizeof *postponed);
    int result = count > 0 ? -EAGAIN : -ESRCH;
    bool has_other = false;
    for (size_t i = 0; i < count && result == -EAGAIN; i++) {
        struct thread_activity activity = thread_activity_read(ids[i]);
        if (count == 1 && activity.state == 'Z')
            result = -ESRCH;
        if (!is_worth_stopping(search, &activity))
            continue;
        *has_tried = true;
        has_other |= !activity.is_addressee;
        if (activity.state == 'S' && !activity.is_addressee)
            result = try_thread(search, &activity, thread);
        else
            postponed[later++] = activity;
    }
    for (size_t i = 0; i < later && result == -EAGAIN; i++)
        if (!postponed[i].is_addressee || !has_other || search->round >= CHOOSY_ROUNDS)
            result = try_thread(search, &postponed[i], thread);
    search->round++;
    free(postponed);
    free(ids);
    return result;
}

int safe_point_search(struct modules *modules, uint64_t timeout_ns, struct stopped_thread *thread,
                      const char **hazard)
{
    struct search search = {
        .code = {modules, .read = module_symbol(modules->libc, "read"),
                 .write = module_symbol(modules->libc, "write")},
        .hazard = "too short-lived",
    };
    for (size_t i = 0; i < LENGTH_OF(lock_free_names); i++)
        search.code.lock_free[i] = module_symbol_span(modules->libc, lock_free_names[i]);
    find_allocators(&search.code);
    prctl(PR_SET_TIMERSLACK, 1L);
    uint64_t start_ns = monotonic_ns(), refreshed_ns = start_ns, retried_ns = start_ns;
    search.last_awake_ns = start_ns;
    int result;
    for (bool has_tried = false; (result = try_threads(&search, thread, &has_tried)) == -EAGAIN;
         has_tried = false) {
        uint64_t now_ns = monotonic_ns();
        if (now_ns - start_ns > timeout_ns || now_ns - search.last_awake_ns > IDLE_PATIENCE_NS)
            break;
        if (now_ns - refreshed_ns > REFRESH_NS) {
            modules_refresh(modules);
            find_allocators(&search.code);
            refreshed_ns = monotonic_ns();
        }
        if (now_ns - retried_ns > RETRY_NS) {
            map_free(&search.unsafe_waits);
            retried_ns = now_ns;
        }
        /* An uneven pause, so as not to meet a loop at the same place each time. */
        struct timespec pause =
            timespec_of(hash_word(now_ns) % (has_tried ? MOST_PAUSE_NS : IDLE_PAUSE_NS));
        nanosleep(&pause, NULL);
    }
    map_free(&search.unsafe_waits);
    *hazard = search.hazard;
    return result;
}
