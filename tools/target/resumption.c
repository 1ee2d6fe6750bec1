#include "tools/target/resumption.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/stub.h"
#include "tools/target/thread_stack.h"

#include <string.h>
#include <sys/syscall.h>

enum { FRAME_BYTES = (sizeof(struct remainder_frame) + 15) & ~15, LEAST_ROOM_BYTES = 4096 };

/* If the thread is in a further call that has more to do, gives it the registers of the original.
 * Returns the address of its frame, or 0. */
static uint64_t leave_stub(struct stopped_thread *thread, struct interruption *interruption)
{
    struct machine_view view = machine_view(&thread->registers);
    struct remainder_frame frame;
    if (!proc_read(thread->id, view.sp, &frame, sizeof frame))
        return 0;
    bool may_be_cut =
        view.result > 0 || (view.result == 0 && view.system_call == SYS_io_uring_enter);
    if (!view.was_waiting && !(may_be_cut && frame.remainder.done >= 0))
        return 0;
    long done =
        frame.remainder.done + (view.was_waiting || frame.remainder.after_wait ? 0 : view.result);
    machine_leave_remainder(&thread->registers, &frame, done > 0 ? done : view.result);
    interruption->deadline_ns = frame.remainder.deadline_ns;
    return view.sp;
}

/* The stop itself counts as one sleep. After any other, the thread is in a later call than the one
 * in which it was seen, and that has only just begun. */
static void time_call(const struct thread_activity *activity, struct interruption *interruption)
{
    interruption->began_ns = interruption->stopped_ns = monotonic_ns();
    long sleeps = thread_activity_new_sleeps(activity);
    if (sleeps == 1 && activity->asleep_since_ns)
        interruption->began_ns = activity->asleep_since_ns;
    else if (sleeps == 1 && !interruption->deadline_ns)
        interruption->runnable = activity;
}

/* A frame is written before the registers that go with it. So it must not take the place of the one
 * that the thread would still use if the tracer died in between. */
static uint64_t choose_frame_address(uint64_t sp, uint64_t in_use)
{
    uint64_t address = (sp - MACHINE_RED_ZONE_BYTES - FRAME_BYTES) & -(uint64_t)16;
    return address == in_use ? address - FRAME_BYTES : address;
}

/* libc's wrappers are functions, whose callers expect no argument to survive in its register. */
static bool can_stay_in_place(const struct call_remainder *remainder, bool is_in_libc)
{
    return remainder->timeout_form == TIMEOUT_UPDATED ||
           (remainder->timeout_form == TIMEOUT_MILLISECONDS && is_in_libc);
}

static bool apply(struct resumption *resumption, pid_t id)
{
    struct call_remainder *remainder = &resumption->frame.remainder;
    if (remainder->timeout_form != TIMEOUT_NONE)
        call_remainder_set_timeout(remainder);
    if (remainder->timeout_form == TIMEOUT_UPDATED)
        return proc_write(id, remainder->first.arguments[remainder->timeout_argument],
                          &remainder->data.timeout, sizeof remainder->data.timeout);
    machine_set_call(&resumption->registers,
                     remainder->after_wait ? &remainder->wait : &remainder->first,
                     -RESTART_UNLESS_HANDLED);
    return (!resumption->frame_address ||
            proc_write(id, resumption->frame_address, &resumption->frame,
                       sizeof resumption->frame)) &&
           thread_set_registers(id, &resumption->registers);
}

static bool plan(const struct modules *modules, const struct stopped_thread *thread,
                 struct interruption *interruption, uint64_t frame_in_use, struct resumption *out)
{
    struct machine_view view = machine_view(&thread->registers);
    interruption->call.number = view.system_call;
    memcpy(interruption->call.arguments, view.arguments, sizeof view.arguments);
    interruption->result = view.result;
    interruption->will_restart = view.was_waiting;
    time_call(&thread->activity, interruption);

    uint64_t address = choose_frame_address(view.sp, frame_in_use);
    *out = (struct resumption){.registers = thread->registers};
    if (!call_remainder_find(interruption,
                             address + offsetof(struct remainder_frame, remainder.data),
                             &out->frame.remainder))
        return false;
    bool is_in_libc = modules->libc && span_holds(modules->libc->span, view.pc);
    if (can_stay_in_place(&out->frame.remainder, is_in_libc))
        return true;

    /* Outside libc the stack may be a goroutine's, which has no room to spare. */
    uint64_t stub = stub_address(modules);
    if (!stub || !(is_in_libc || thread_stack_has(modules, thread, LEAST_ROOM_BYTES)) ||
        !stub_place(thread->id, stub))
        return false;
    thread_stack_extend(thread->id, address);
    out->frame_address = address;
    machine_enter_remainder(&out->registers, stub, &out->frame, address);
    return true;
}

struct resumption *resumption_prepare(const struct modules *modules, struct stopped_thread *thread)
{
    struct machine_view view = machine_view(&thread->registers);
    if (view.system_call < 0)
        return NULL;
    struct interruption interruption = {.thread = thread->id};
    uint64_t stub = stub_address(modules), frame_in_use = 0;
    if (stub && view.pc == stub + machine_stub().remainder_end &&
        !(frame_in_use = leave_stub(thread, &interruption)))
        return NULL;

    struct resumption resumption;
    if (plan(modules, thread, &interruption, frame_in_use, &resumption) &&
        apply(&resumption, thread->id))
        return memcpy(must_alloc(1, sizeof resumption), &resumption, sizeof resumption);
    if (frame_in_use)
        thread_set_registers(thread->id, &thread->registers);
    return NULL;
}

void resumption_update(struct resumption *resumption, pid_t id)
{
    if (resumption->frame.remainder.timeout_form != TIMEOUT_NONE)
        apply(resumption, id);
}
