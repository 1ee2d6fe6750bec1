#include "tools/attach/refusal.h"

#include "channel/attach_entry.h"
#include "channel/handshake.h"
#include "channel/messages.h"
#include "tools/attach/entry_patches.h"
#include "tools/elf/executable.h"
#include "tools/support/text.h"
#include "tools/target/machine.h"
#include "tools/target/remote_call.h"
#include "tools/target/seccomp.h"
#include "tools/target/unseen_heaps.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_REFUSAL ((struct refusal){0})
#define CURE_LATER "if it is starting, try again"

enum { STARTING_TRIES = 50, STARTING_PAUSE_US = 10000 };

static long number_in(const char *status, const char *key)
{
    return strtol(proc_field(status, key), NULL, 10);
}

static struct refusal explain_denial(const char *status)
{
    long scope = proc_yama_scope(), owner = number_in(status, "Uid");
    if (scope >= YAMA_NOBODY)
        return REFUSE("only a reboot lowers that, so " CURE_START,
                      "kernel.yama.ptrace_scope is 3, which forbids ptrace");
    if (geteuid() == 0)
        return REFUSE("give memgc CAP_SYS_PTRACE, as 'docker run --cap-add SYS_PTRACE' does",
                      "root may not ptrace it here");
    if (owner != getuid())
        return REFUSE("run memgc as that user, or as root", "it belongs to user %ld", owner);
    if (scope >= YAMA_DESCENDANTS)
        return REFUSE("run memgc as root, or 'sysctl kernel.yama.ptrace_scope=0'",
                      "kernel.yama.ptrace_scope is %ld, which keeps you from tracing it", scope);
    return REFUSE("run memgc as root", "it has changed its privileges or forbidden ptrace");
}

static struct refusal check_status(pid_t pid, const char *status)
{
    const char *state = proc_field(status, "State");
    if (number_in(status, "Tgid") != pid)
        return REFUSE("give that pid", "it is a thread of process %ld", number_in(status, "Tgid"));
    if (number_in(status, "TracerPid") != 0)
        return REFUSE("detach that debugger or tracer first", "process %ld is tracing it",
                      number_in(status, "TracerPid"));
    if (*state == 'T')
        return REFUSE("let it go on with 'kill -CONT'", "it is stopped");
    if (text_starts_with(proc_field(status, "x86_Thread_features"), "shstk"))
        return REFUSE(CURE_START, "it has a shadow stack, which a borrowed thread would upset");
    return NO_REFUSAL;
}

static struct refusal refuse_for(enum obstacle obstacle)
{
    return REFUSE(obstacle_cure(obstacle), "it %s", obstacle_problem(obstacle));
}

struct module *refusal_find_library(const struct modules *modules)
{
    struct module *library = modules_named(modules, PRELOAD_NAME);
    return library ? library : modules_named(modules, "memfd:" PRELOAD_NAME);
}

static struct refusal refuse_own_malloc(pid_t pid)
{
    struct map known_files = {0};
    heap_set heaps = unseen_heaps_find(pid, &known_files);
    map_free(&known_files);
    const struct unseen_heap *heap = heap_set_take(&heaps);
    while (heap && !heap->is_allocator)
        heap = heap_set_take(&heaps);
    heap = heap ? heap : &own_malloc_heap;
    return REFUSE(heap->advice, "it has a malloc of its own, and memgc cannot see into %s",
                  heap->name);
}

static struct refusal check_code(const struct modules *modules)
{
    char *link = proc_path(modules->pid, "exe");
    enum obstacle obstacle = executable_obstacle(link);
    free(link);
    if (obstacle == OBSTACLE_PROCESSOR || obstacle == OBSTACLE_GO)
        return refuse_for(obstacle);
    if (obstacle == OBSTACLE_MUSL || modules_named(modules, "ld-musl"))
        return refuse_for(OBSTACLE_MUSL);
    if (obstacle == OBSTACLE_STATIC || (obstacle == OBSTACLE_PRIVILEGES && !modules->loader))
        return refuse_for(OBSTACLE_STATIC);
    if (!modules->loader || (!modules->libc && obstacle != OBSTACLE_OLD_LIBC))
        return REFUSE(CURE_LATER, "it has not loaded the C library: it is still starting, or it "
                                  "uses none, like a program in pure Go");
    if (!module_symbol(modules->libc, "_dl_find_object"))
        return REFUSE(obstacle_cure(OBSTACLE_OLD_LIBC), "it has no glibc of 2.35 or later");
    if (module_symbol(modules->program, "malloc"))
        return refuse_own_malloc(modules->pid);
    struct module *library = refusal_find_library(modules);
    if (library && !module_symbol(library, ATTACH_ENTRY))
        return REFUSE("restart it", "it has the library of another release of memgc");
    struct caller caller;
    if (!caller_prepare(&caller, modules))
        return REFUSE(CURE_RESTART, "its code leaves no room for memgc's stub");
    if (!caller_use_loader_lock(&caller, modules))
        return REFUSE(CURE_RESTART, "its glibc keeps the loader's lock where memgc cannot find it");
    return entry_patches_foresee(modules);
}

/* A channel stays mapped after its recording, and then says that its reader has gone. */
static struct refusal check_recording(const struct modules *modules)
{
    for (size_t i = 0; i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        uint32_t reader;
        if (strcmp(area->name, "/memfd:memgc") == 0 && area->offset == 0 &&
            proc_read(modules->pid, area->span.start + offsetof(struct channel, reader), &reader,
                      sizeof reader) &&
            !(reader & FUTEX_OWNER_DIED))
            return REFUSE("read that trace with memgc top, or end that recording first",
                          "process %u is recording it already", reader & FUTEX_TID_MASK);
    }
    return NO_REFUSAL;
}

static struct refusal check_filters(pid_t pid, bool samples_cpu)
{
    const char *call;
    enum seccomp_verdict verdict = seccomp_check(pid, samples_cpu, &call);
    if (verdict == FILTERS_FORBID)
        return REFUSE("allow the system calls that memgc-record(1) lists",
                      "its seccomp filter forbids %s", call);
    if (verdict == FILTERS_UNREADABLE)
        return REFUSE("run memgc as root, outside any seccomp filter, so that it can read it",
                      "it has a seccomp filter, which may kill it for memgc's system calls");
    return NO_REFUSAL;
}

/* A process that is executing a program has no libc for a moment. */
static struct modules *open_once_started(pid_t pid)
{
    struct modules *modules = modules_open(pid);
    char *link = proc_path(pid, "exe");
    for (int tries = 0; modules && !module_symbol(modules->libc, "malloc") &&
                        tries < STARTING_TRIES && executable_obstacle(link) == OBSTACLE_NONE;
         tries++) {
        modules_close(modules);
        usleep(STARTING_PAUSE_US);
        modules = modules_open(pid);
    }
    free(link);
    return modules;
}

static struct refusal check_image(pid_t pid, const char *status, struct purpose purpose)
{
    struct modules *modules = open_once_started(pid);
    if (!modules)
        return errno == ESRCH ? REFUSE("give the pid of a running program", "it runs no program")
                              : explain_denial(status);
    /* Reading its memory takes the same right as tracing it. */
    char byte;
    struct refusal refusal = !proc_read(modules->pid, 0, &byte, 1) && errno == EPERM
                                 ? explain_denial(status)
                                 : check_code(modules);
    if (!refusal.problem && purpose.records)
        refusal = check_recording(modules);
    modules_close(modules);
    return refusal.problem ? refusal : check_filters(pid, purpose.samples_cpu);
}

struct refusal refusal_find(pid_t pid, struct purpose purpose)
{
    if (!machine_is_known)
        return REFUSE(CURE_START, "memgc attaches only on x86-64");
    char *status = proc_text(pid, "status");
    if (!status)
        return REFUSE("give the pid that ps shows here", "there is no such process");
    struct refusal refusal = check_status(pid, status);
    if (!refusal.problem)
        refusal = check_image(pid, status, purpose);
    free(status);
    return refusal;
}

char *refusal_text(pid_t pid, struct refusal refusal)
{
    char *text = refusal.problem ? must_format("cannot attach to process %d: %s; %s", pid,
                                               refusal.problem, refusal.cure)
                                 : NULL;
    free(refusal.problem);
    return text;
}
