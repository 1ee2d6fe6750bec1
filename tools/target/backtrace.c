#include "tools/target/backtrace.h"

#include "tools/target/machine.h"

static pid_t no_next_thread(Dwfl *dwfl, void *modules, void **thread)
{
    (void)dwfl, (void)modules, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t id, void *modules, void **thread)
{
    (void)dwfl, (void)id;
    *thread = modules;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)dwfl;
    const struct modules *modules = context;
    return proc_read(modules->unwound->id, address, word, sizeof *word);
}

static bool give_registers(Dwfl_Thread *thread, void *context)
{
    const struct modules *modules = context;
    struct machine_view view = machine_view(&modules->unwound->registers);
    return dwfl_thread_state_registers(thread, 0, view.dwarf_count, view.dwarf);
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct backtrace *out = context;
    Dwarf_Addr pc;
    bool is_exact;
    if (out->count == BACKTRACE_MOST_FRAMES || !dwfl_frame_pc(frame, &pc, &is_exact))
        return DWARF_CB_ABORT;
    if (is_exact && out->count > 0)
        out->frames[out->count - 1] = 0;
    out->frames[out->count++] = is_exact ? pc : pc - 1;
    return DWARF_CB_OK;
}

void thread_backtrace(const struct stopped_thread *thread, struct modules *modules,
                      struct backtrace *out)
{
    static const Dwfl_Thread_Callbacks callbacks = {no_next_thread, get_thread, read_word,
                                                    give_registers, NULL,       NULL};
    Dwfl *dwfl = modules_dwfl(modules);
    out->count = 0;
    /* Given no ELF, libdw would look for one by name, and every file may have been replaced. */
    if (dwfl_pid(dwfl) < 0 && !dwfl_attach_state(dwfl, module_elf(modules->libc, &(uint64_t){0}),
                                                 modules->pid, &callbacks, modules))
        return;
    modules->unwound = thread;
    dwfl_getthread_frames(dwfl, thread->id, add_frame, out);
    modules->unwound = NULL;
}
