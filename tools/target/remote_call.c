#include "tools/target/remote_call.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define CALL_TIMEOUT_NS (10 * NS_PER_SECOND)
enum { POLL_NS = 20000, STUB_TIMEOUT_SECONDS = 1 };

/* These are not blocked, or the kernel would take away the program's handler if one came. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define FAULTS                                                                            \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* The last bytes of the last page of a module's code, if the code ends before them; or 0. */
static uint64_t find_padding(struct module *module, size_t bytes)
{
    uint64_t bias;
    Elf *elf = module_elf(module, &bias);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t end = bias + segment.p_vaddr + segment.p_memsz;
        uint64_t spare = -end % (uint64_t)getpagesize();
        if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_X | PF_W)) == PF_X &&
            spare >= bytes)
            return end + spare - bytes;
    }
    return 0;
}

bool caller_prepare(struct caller *caller, const struct modules *modules)
{
    if (!machine_is_known)
        return false;
    size_t stub_bytes;
    machine_stub(&stub_bytes);
    *caller = (struct caller){.errno_location = module_symbol(modules->libc, "__errno_location")};
    struct module *const hosts[] = {modules->loader, modules->libc, modules->program};
    for (size_t i = 0; i < LENGTH_OF(hosts) && !caller->stub; i++)
        caller->stub = find_padding(hosts[i], stub_bytes);
    uint64_t dlerror_word = module_symbol(modules->libc, "__libc_dlerror_result");
    if (dlerror_word)
        caller->dlerror_offset = (int64_t)(dlerror_word - module_symbol(modules->libc, "errno"));
    return caller->errno_location && caller->stub;
}

static bool place_stub(pid_t id, uint64_t address)
{
    size_t bytes;
    const char *stub = machine_stub(&bytes);
    for (size_t at = 0; at < bytes; at += sizeof(long)) {
        long word;
        memcpy(&word, stub + at, sizeof word);
        if (ptrace(PTRACE_POKETEXT, id, address + at, word) != 0)
            return false;
    }
    return true;
}

static bool is_fault(pid_t id, int signal)
{
    siginfo_t info;
    return FAULTS & SIGNAL_BIT(signal) && ptrace(PTRACE_GETSIGINFO, id, 0L, &info) == 0 &&
           info.si_code > 0;
}

static bool is_done(pid_t id, const struct saved_context *saved)
{
    uint64_t done = 0;
    proc_read(id, saved->request + offsetof(struct stub_request, done), &done, sizeof done);
    return done == saved->request;
}

/* Lets the thread run until the call has ended or crashed. Its memory is polled for that: a
 * signal would still come if the tracer died, and stops at each system call are slow. */
static int await_call(pid_t id, const struct saved_context *saved)
{
    uint64_t deadline_ns = monotonic_ns() + CALL_TIMEOUT_NS;
    ptrace(PTRACE_CONT, id, 0L, 0L);
    while (!is_done(id, saved)) {
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        int signal, event = thread_await(id, monotonic_ns() + POLL_NS, &signal);
        if (event == -ESRCH)
            return event;
        if (event == THREAD_HAS_SIGNAL && is_fault(id, signal)) {
            ptrace(PTRACE_INTERRUPT, id, 0L, 0L);
            ptrace(PTRACE_CONT, id, 0L, 0L);
            return -EFAULT;
        }
        if (event >= 0)
            ptrace(PTRACE_CONT, id, 0L, event == THREAD_HAS_SIGNAL ? (long)signal : 0L);
    }
    return 0;
}

static bool set_signal_mask(pid_t id, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, id, sizeof mask, &mask) == 0;
}

/* The registers come last: until they are set, the frame would restore everything. */
static int restore_thread(const struct stopped_thread *thread, const struct saved_context *saved)
{
    return set_signal_mask(thread->id, saved->signal_mask) && machine_restore(thread, saved)
               ? 0
               : -errno;
}

static int run_stub(const struct stopped_thread *thread, struct saved_context *saved)
{
    pid_t id = thread->id;
    if (ptrace(PTRACE_GETSIGMASK, id, sizeof(uint64_t), &saved->signal_mask) != 0 ||
        !place_stub(id, saved->stub) || !machine_enter_stub(thread, saved))
        return -errno;
    set_signal_mask(id, saved->signal_mask | ~FAULTS);
    int outcome = await_call(id, saved);
    struct stopped_thread halted = {.id = id};
    int signal, error = outcome == -ESRCH ? outcome : 0;
    if (outcome == -EFAULT)
        error = thread_await(id, monotonic_ns() + CALL_TIMEOUT_NS, &signal) < 0 ? -ESRCH : 0;
    else if (!error)
        error = thread_halt(&halted);
    if (error)
        return error;
    /* If it is not waiting at the stub's end, it is still in the call, or has already returned. */
    if (outcome != -EFAULT && (outcome || machine_view(&halted.registers).sp != saved->frame))
        return -ETIMEDOUT;
    error = restore_thread(thread, saved);
    return error ? error : outcome;
}

int remote_call_make(const struct caller *caller, const struct stopped_thread *thread,
                     struct remote_call *call)
{
    uint64_t top = machine_view(&thread->registers).sp - MACHINE_RED_ZONE_BYTES;
    uint64_t data = (top - call->data_bytes) & -(uint64_t)16;
    struct stub_request request = {
        .errno_location = caller->errno_location,
        .dlerror_offset = caller->dlerror_offset,
        .function = call->function,
        .on_zero = call->on_zero,
        .timeout.tv_sec = STUB_TIMEOUT_SECONDS,
    };
    memcpy(request.arguments, call->arguments, sizeof request.arguments);
    if (call->data)
        request.arguments[0] = data;
    struct saved_context saved = {.stub = caller->stub, .request = data - sizeof request};
    if (!proc_write(thread->id, data, call->data, call->data_bytes) ||
        !proc_write(thread->id, saved.request, &request, sizeof request))
        return -errno;

    int error = run_stub(thread, &saved);
    free(saved.vectors);
    if (error)
        return error;
    if (!proc_read(thread->id, data, call->data, call->data_bytes) ||
        !proc_read(thread->id, saved.request, &request, sizeof request))
        return -errno;
    call->result = request.result;
    call->on_zero_result = request.on_zero_result;
    call->error = (int)request.error;
    return 0;
}
