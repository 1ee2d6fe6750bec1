#include "tools/target/machine.h"

#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <assert.h>
#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

const bool machine_is_known = true;

/* The results by which the kernel tells itself to start a call again. */
enum { RESTART_SYS = 512, RESTART_BLOCK = 516 };

enum { SYSCALL_BYTES = 2, MOVE_BYTES = 5, DIRECTION_FLAG = 1 << 10 };

/* In the area that XSAVE writes. */
enum { XSAVE_NOTE_AT = 464, XSAVE_FEATURES_AT = 512, XSAVE_LEAST_BYTES = 576, XSAVE_ALIGN = 64 };
enum { XSAVE_MOST_BYTES = 32 * 1024, XSAVE_LEAF = 0xd, XSAVE_X87_AND_SSE = 3 };

extern const char stub_start[], stub_remainder_end[], stub_end[];
static_assert(offsetof(struct stub_request, arguments) == 32 &&
                  offsetof(struct stub_request, timeout) == 112 &&
                  offsetof(struct stub_request, lock_error) == 168 &&
                  offsetof(struct remainder_frame, remainder.done) == 80 &&
                  offsetof(struct remainder_frame, remainder.second) == 104 &&
                  offsetof(struct remainder_frame, remainder.after_wait) == 272,
              "stub_x86_64.S has these offsets");

static bool will_restart(const struct user_regs_struct *registers)
{
    long error = -(long)registers->rax;
    return (long)registers->orig_rax >= 0 &&
           ((error >= RESTART_SYS && error <= RESTART_UNLESS_HANDLED) || error == RESTART_BLOCK);
}

struct machine_view machine_view(const struct user_regs_struct *registers)
{
    const struct user_regs_struct *r = registers;
    return (struct machine_view){
        .pc = r->rip,
        .sp = r->rsp,
        .thread_pointer = r->fs_base,
        .system_call = (long)r->orig_rax,
        .arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
        .result = (long)r->rax,
        .was_waiting = will_restart(r),
        .dwarf = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
                  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip},
        .dwarf_count = 17,
    };
}

void machine_set_pc(struct user_regs_struct *registers, uint64_t pc)
{
    registers->rip = pc;
}

size_t machine_vectors(pid_t id, void *out, size_t bytes)
{
    struct iovec vectors = {out, bytes};
    return ptrace(PTRACE_GETREGSET, id, (long)NT_X86_XSTATE, &vectors) == 0 ? vectors.iov_len : 0;
}

bool machine_is_idle_call(long system_call)
{
    static const short calls[] = {
        SYS_accept,       SYS_accept4,         SYS_clock_nanosleep, SYS_connect,
        SYS_epoll_pwait,  SYS_epoll_pwait2,    SYS_epoll_wait,      SYS_flock,
        SYS_io_getevents, SYS_io_pgetevents,   SYS_io_uring_enter,  SYS_mq_timedreceive,
        SYS_msgrcv,       SYS_nanosleep,       SYS_pause,           SYS_poll,
        SYS_ppoll,        SYS_pselect6,        SYS_recvfrom,        SYS_recvmmsg,
        SYS_recvmsg,      SYS_restart_syscall, SYS_rt_sigsuspend,   SYS_rt_sigtimedwait,
        SYS_select,       SYS_semop,           SYS_semtimedop,      SYS_wait4,
        SYS_waitid,
    };
    for (size_t i = 0; i < LENGTH_OF(calls); i++)
        if (calls[i] == system_call)
            return true;
    return false;
}

/* A call that fails with EINTR has done nothing, so it can be made again. The exceptions are
 * close(), and a return from a handler, whose result is that of an earlier call. */
bool machine_hide_interruption(struct user_regs_struct *registers)
{
    long call = (long)registers->orig_rax;
    if (call < 0 || call == SYS_close || call == SYS_rt_sigreturn || (long)registers->rax != -EINTR)
        return false;
    registers->rax = -RESTART_UNLESS_HANDLED;
    return true;
}

void machine_postpone_call(struct user_regs_struct *registers)
{
    registers->rax = registers->orig_rax;
    registers->orig_rax = -1;
    registers->rip -= SYSCALL_BYTES;
}

void machine_set_call(struct user_regs_struct *registers, const struct system_call *call,
                      long result)
{
    registers->orig_rax = call->number;
    registers->rax = result;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

struct machine_stub machine_stub(void)
{
    return (struct machine_stub){stub_start, (uintptr_t)stub_end - (uintptr_t)stub_start,
                                 (uintptr_t)stub_remainder_end - (uintptr_t)stub_start};
}

void machine_enter_remainder(struct user_regs_struct *registers, uint64_t stub,
                             struct remainder_frame *frame, uint64_t address)
{
    struct machine_view view = machine_view(registers);
    frame->original.number = view.system_call;
    memcpy(frame->original.arguments, view.arguments, sizeof view.arguments);
    frame->pc = registers->rip;
    frame->flags = registers->eflags;
    frame->sp = registers->rsp;
    registers->rip = stub + machine_stub().remainder_end;
    registers->rsp = address;
}

void machine_leave_remainder(struct user_regs_struct *registers,
                             const struct remainder_frame *frame, long result)
{
    machine_set_call(registers, &frame->original, result);
    registers->rip = registers->rcx = frame->pc;
    registers->eflags = frame->flags;
    registers->rsp = frame->sp;
}

/* A return from a handler makes the kernel forget the rest of a sleep, so the first call is made
 * again. After an earlier stop, only the `mov $NUMBER, %eax` before it tells which that was. */
static uint64_t call_to_repeat(const struct stopped_thread *thread)
{
    enum { MOVE_TO_EAX = 0xb8 };
    uint8_t code[MOVE_BYTES + SYSCALL_BYTES];
    uint32_t number = thread->registers.orig_rax;
    if (number == SYS_restart_syscall &&
        proc_read(thread->id, thread->registers.rip - sizeof code, code, sizeof code) &&
        code[0] == MOVE_TO_EAX)
        memcpy(&number, code + 1, sizeof number);
    return number;
}

static ucontext_t context_of(const struct stopped_thread *thread, uint64_t signal_mask,
                             uint64_t vectors)
{
    enum { HAS_XSAVE_AND_STACK_SEGMENT = 7 };
    const struct user_regs_struct *r = &thread->registers;
    bool restarts = will_restart(r);
    ucontext_t context = {
        .uc_flags = HAS_XSAVE_AND_STACK_SEGMENT,
        /* The kernel ignores contradictory flags, and keeps the signal stack as it is. */
        .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .uc_mcontext.fpregs = (fpregset_t)vectors,
    };
    const uint64_t values[NGREG] = {
        [REG_R8] = r->r8,
        [REG_R9] = r->r9,
        [REG_R10] = r->r10,
        [REG_R11] = r->r11,
        [REG_R12] = r->r12,
        [REG_R13] = r->r13,
        [REG_R14] = r->r14,
        [REG_R15] = r->r15,
        [REG_RDI] = r->rdi,
        [REG_RSI] = r->rsi,
        [REG_RBP] = r->rbp,
        [REG_RBX] = r->rbx,
        [REG_RDX] = r->rdx,
        [REG_RCX] = r->rcx,
        [REG_RSP] = r->rsp,
        [REG_EFL] = r->eflags,
        [REG_RAX] = restarts ? call_to_repeat(thread) : r->rax,
        [REG_RIP] = restarts ? r->rip - SYSCALL_BYTES : r->rip,
        [REG_CSGSFS] = r->cs | r->ss << 48,
    };
    memcpy(context.uc_mcontext.gregs, values, sizeof values);
    memcpy(&context.uc_sigmask, &signal_mask, sizeof signal_mask);
    return context;
}

/* ptrace gives room for all that the processor has, but a signal frame may be no larger than what
 * the thread is allowed to use. So it ends with the last part that is in use. */
static uint32_t bytes_in_use(uint64_t features)
{
    uint32_t bytes = XSAVE_LEAST_BYTES;
    for (unsigned part = 2; part < 64; part++) {
        unsigned size, offset, flags, unused;
        if (features >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &size, &offset, &flags, &unused))
            bytes = MAX(bytes, offset + size);
    }
    return bytes;
}

/* Writes them below `top` as a signal frame has them. Returns their address, or 0. */
static uint64_t push_vectors(pid_t id, const struct saved_context *saved, uint64_t top)
{
    const uint32_t last_magic = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes note = {.magic1 = FP_XSTATE_MAGIC1};
    memcpy(&note.xstate_bv, (char *)saved->vectors + XSAVE_FEATURES_AT, sizeof note.xstate_bv);
    note.xstate_bv |= XSAVE_X87_AND_SSE;
    note.xstate_size = bytes_in_use(note.xstate_bv);
    note.extended_size = note.xstate_size + sizeof last_magic;
    uint64_t address = (top - note.extended_size) & -(uint64_t)XSAVE_ALIGN;
    bool written = proc_write(id, address, saved->vectors, note.xstate_size) &&
                   proc_write(id, address + XSAVE_NOTE_AT, &note, sizeof note) &&
                   proc_write(id, address + note.xstate_size, &last_magic, sizeof last_magic);
    return written ? address : 0;
}

bool machine_enter_stub(const struct stopped_thread *thread, struct saved_context *saved)
{
    struct iovec vectors = {must_alloc(1, XSAVE_MOST_BYTES), XSAVE_MOST_BYTES};
    saved->vectors = vectors.iov_base;
    if (ptrace(PTRACE_GETREGSET, thread->id, (long)NT_X86_XSTATE, &vectors) != 0)
        return false;
    saved->vector_bytes = vectors.iov_len;
    uint64_t vectors_at = push_vectors(thread->id, saved, saved->request);
    ucontext_t context = context_of(thread, saved->signal_mask, vectors_at);
    saved->frame = (vectors_at - sizeof context) & -(uint64_t)16;

    struct user_regs_struct registers = thread->registers;
    registers.rip = saved->stub;
    registers.rsp = saved->frame;
    registers.rbx = saved->request;
    registers.orig_rax = -1;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    return vectors_at && proc_write(thread->id, saved->frame, &context, sizeof context) &&
           thread_set_registers(thread->id, &registers);
}

bool machine_restore(const struct stopped_thread *thread, const struct saved_context *saved)
{
    struct iovec vectors = {saved->vectors, saved->vector_bytes};
    return ptrace(PTRACE_SETREGSET, thread->id, (long)NT_X86_XSTATE, &vectors) == 0 &&
           thread_set_registers(thread->id, &thread->registers);
}
