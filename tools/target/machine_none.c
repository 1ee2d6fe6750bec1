/* For the processors on which no thread is stopped. */
#include "tools/target/machine.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

const bool machine_is_known = false;

struct machine_view machine_view(const struct user_regs_struct *registers)
{
    abort();
}

void machine_set_pc(struct user_regs_struct *registers, uint64_t pc)
{
    abort();
}

bool machine_hide_interruption(struct user_regs_struct *registers)
{
    abort();
}

size_t machine_vectors(pid_t id, void *out, size_t bytes)
{
    (void)id, (void)out, (void)bytes;
    return 0;
}

bool machine_is_idle_call(long system_call)
{
    abort();
}

void machine_postpone_call(struct user_regs_struct *registers)
{
    abort();
}

void machine_set_call(struct user_regs_struct *registers, const struct system_call *call,
                      long result)
{
    abort();
}

struct machine_stub machine_stub(void)
{
    abort();
}

void machine_enter_remainder(struct user_regs_struct *registers, uint64_t stub,
                             struct remainder_frame *frame, uint64_t address)
{
    abort();
}

void machine_leave_remainder(struct user_regs_struct *registers,
                             const struct remainder_frame *frame, long result)
{
    abort();
}

bool machine_enter_stub(const struct stopped_thread *thread, struct saved_context *saved)
{
    abort();
}

bool machine_restore(const struct stopped_thread *thread, const struct saved_context *saved)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
