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

const void *machine_stub(size_t *bytes)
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
