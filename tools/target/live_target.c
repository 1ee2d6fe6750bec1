#include "tools/target/live_target.h"

#include "tools/support/memory.h"
#include "tools/target/forked_copy.h"
#include "tools/target/machine.h"
#include "tools/target/memory_snapshot.h"
#include "tools/target/stop_all_threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct live_target {
    struct memory_snapshot memory; /* which begins with the target */
    struct forked_copy copy;
};

static void read_events(struct target *target, const char *descriptor)
{
    char *name = must_format("fdinfo/%s", descriptor),
         *text = proc_text(target->modules->pid, name);
    for (char *at = text; at && (at = strstr(at, " data:"));) {
        target->event_data = must_grow(target->event_data, &target->event_capacity,
                                       target->event_count + 1, sizeof *target->event_data);
        target->event_data[target->event_count++] = strtoull(at + strlen(" data:"), &at, 16);
    }
    free(text);
    free(name);
}

/* These seldom change, so they are read while the program runs, unless it is about to end. */
static void read_thread_names_and_events(struct target *target)
{
    for (size_t i = 0; i < target->thread_count; i++) {
        struct target_thread *thread = &target->threads[i];
        char *name = proc_text(thread->id, "comm");
        if (name)
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        free(name);
    }
    static const char epoll[] = "anon_inode:[eventpoll]";
    char link[sizeof epoll];
    DIR *folder = proc_open_folder(target->modules->pid, "fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link) == sizeof epoll - 1 &&
            memcmp(link, epoll, sizeof epoll - 1) == 0)
            read_events(target, entry->d_name);
    if (folder)
        closedir(folder);
}

static void describe_thread(const struct live_process *process, const struct stopped_thread *thread,
                            uint64_t exit_function, struct target_thread *out)
{
    struct machine_view view = machine_view(&thread->registers);
    bool is_exiting =
        process->exit_gate && view.system_call >= 0 && view.arguments[0] == process->exit_gate;
    *out = (struct target_thread){
        .id = thread->id,
        .is_main = thread->id == process->pid,
        .state = thread->registers,
        .stack_pointer = view.sp,
        .thread_pointer = view.thread_pointer,
        .register_count = THREAD_REGISTERS,
        .exit_function = is_exiting ? exit_function : 0,
    };
    memcpy(out->registers, view.dwarf, sizeof out->registers);
    /* No vector register lasts through a call, so those of a waiting thread hold stale values. */
    if (!view.was_waiting)
        out->scratch_count = machine_vectors(thread->id, out->scratch, sizeof out->scratch) / 8;
}

static char *stop_and_fork(struct live_target *live, const struct live_process *process)
{
    struct target *target = &live->memory.target;
    uint64_t exit_function = module_symbol(target->modules->libc, "exit");
    struct stopped_threads threads;
    char *problem = stop_all_threads(target->modules, process->library, &threads);
    if (problem)
        return problem;
    target->threads = must_alloc(threads.count, sizeof *target->threads);
    target->thread_count = threads.count;
    for (size_t i = 0; i < threads.count; i++)
        describe_thread(process, &threads.items[i], exit_function, &target->threads[i]);
    problem = memory_snapshot_save(&live->memory, threads.items[0].id);
    if (!problem)
        problem = forked_copy_make(&live->copy, &threads);
    if (process->exit_gate) {
        read_thread_names_and_events(target);
        proc_write(threads.items[0].id, process->exit_gate, &(uint32_t){0}, sizeof(uint32_t));
    }
    threads_release(&threads);
    return problem;
}

static char *take_snapshot(struct live_target *live, const struct live_process *process)
{
    struct modules *modules = live->memory.target.modules;
    modules->pid = proc_living_thread(process->pid);
    modules_refresh(modules);
    if (modules->count == 0)
        return must_format("it cannot be read: %s", strerror(ESRCH));
    char *problem = forked_copy_prepare(&live->copy, modules, process->spare_stack);
    if (problem || (problem = memory_snapshot_plan(&live->memory, modules->pid)) ||
        (problem = stop_and_fork(live, process)))
        return problem;
    forked_copy_isolate(&live->copy);
    if (!process->exit_gate)
        read_thread_names_and_events(&live->memory.target);
    /* The copy keeps the modules of this instant, and their files, even if the program ends. */
    modules->pid = live->copy.thread.id;
    modules_refresh(modules);
    return memory_snapshot_open(&live->memory, modules->pid);
}

static bool call_in_copy(struct target *target, struct remote_call *call)
{
    const struct forked_copy *copy = &((struct live_target *)target)->copy;
    return remote_call_make(&copy->caller, &copy->thread, call) == 0;
}

static void close_live(struct target *target)
{
    struct live_target *live = (struct live_target *)target;
    memory_snapshot_free(&live->memory);
    forked_copy_destroy(&live->copy);
    free(live);
}

char *live_target_open(const struct live_process *process, struct modules *modules,
                       struct target **target)
{
    static const struct target_calls calls = {
        .read = memory_snapshot_read,
        .next_written = memory_snapshot_next_written,
        .is_intact = memory_snapshot_is_intact,
        .call = call_in_copy,
        .close = close_live,
    };
    struct live_target *live = must_alloc(1, sizeof *live);
    live->memory.target = (struct target){.calls = &calls, .modules = modules};
    char *problem = take_snapshot(live, process);
    if (problem)
        target_close(&live->memory.target);
    else
        *target = &live->memory.target;
    return problem;
}
