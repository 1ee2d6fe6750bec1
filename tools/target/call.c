#include "tools/target/call.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define CALL_PATIENCE_NS (10 * NS_PER_SECOND)
enum { LOOK_NS = 20000, STUB_PATIENCE_SECONDS = 1 };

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

static bool is_done(pid_t id, const struct excursion *excursion)
{
    uint64_t done = 0;
    proc_read(id, excursion->orders + offsetof(struct stub_orders, done), &done, sizeof done);
    return done == excursion->orders;
}

/* Lets the thread run until the call has ended or crashed. Its memory is
 * watched for that: a signal would outlive the tracer, and stops at each system call are slow. */
static int follow(pid_t id, const struct excursion *excursion)
{
    uint64_t deadline_ns = monotonic_ns() + CALL_PATIENCE_NS;
    ptrace(PTRACE_CONT, id, 0L, 0L);
    while (!is_done(id, excursion)) {
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        int signal, event = thread_await(id, monotonic_ns() + LOOK_NS, &signal);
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
static int bring_back(const struct thread *thread, const struct excursion *excursion)
{
    return set_signal_mask(thread->id, excursion->signal_mask) &&
                   machine_come_back(thread, excursion)
               ? 0
               : -errno;
}

static int travel(const struct thread *thread, struct excursion *excursion)
{
    pid_t id = thread->id;
    if (ptrace(PTRACE_GETSIGMASK, id, sizeof(uint64_t), &excursion->signal_mask) != 0 ||
        !place_stub(id, excursion->stub) || !machine_depart(thread, excursion))
        return -errno;
    set_signal_mask(id, excursion->signal_mask | ~FAULTS);
    int outcome = follow(id, excursion);
    struct thread away = {.id = id};
    int signal, error = outcome == -ESRCH ? outcome : 0;
    if (outcome == -EFAULT)
        error = thread_await(id, monotonic_ns() + CALL_PATIENCE_NS, &signal) < 0 ? -ESRCH : 0;
    else if (!error)
        error = thread_halt(&away);
    if (error)
        return error;
    /* If it is not waiting at the stub's end, it is still in the call, or has gone back alone. */
    if (outcome != -EFAULT && (outcome || machine_view(&away.registers).sp != excursion->frame))
        return -ETIMEDOUT;
    error = bring_back(thread, excursion);
    return error ? error : outcome;
}

int call_make(const struct caller *caller, const struct thread *thread, struct call *call)
{
    uint64_t top = machine_view(&thread->registers).sp - MACHINE_RED_ZONE_BYTES;
    uint64_t data = (top - call->data_bytes) & -(uint64_t)16;
    struct stub_orders orders = {
        .errno_location = caller->errno_location,
        .dlerror_offset = caller->dlerror_offset,
        .function = call->function,
        .on_zero = call->on_zero,
        .patience.tv_sec = STUB_PATIENCE_SECONDS,
    };
    memcpy(orders.arguments, call->arguments, sizeof orders.arguments);
    if (call->data)
        orders.arguments[0] = data;
    struct excursion excursion = {.stub = caller->stub, .orders = data - sizeof orders};
    if (!proc_write(thread->id, data, call->data, call->data_bytes) ||
        !proc_write(thread->id, excursion.orders, &orders, sizeof orders))
        return -errno;

    int error = travel(thread, &excursion);
    free(excursion.vectors);
    if (error)
        return error;
    if (!proc_read(thread->id, data, call->data, call->data_bytes) ||
        !proc_read(thread->id, excursion.orders, &orders, sizeof orders))
        return -errno;
    call->result = orders.result;
    call->on_zero_result = orders.on_zero_result;
    call->error = (int)orders.error;
    return 0;
}
