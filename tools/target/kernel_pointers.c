#include "tools/target/kernel_pointers.h"

#include "tools/support/memory.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each call adds about a tenth of a millisecond to the stop. */
enum { MOST_ASKED_THREADS = 64 };

static void read_events(struct target *target, pid_t program, const char *descriptor)
{
    char *name = must_format("fdinfo/%s", descriptor), *text = proc_text(program, name);
    for (char *at = text; at && (at = strstr(at, " data:"));) {
        APPEND(target->event_data, target->event_count, target->event_capacity,
               strtoull(at + strlen(" data:"), &at, 16));
    }
    free(text);
    free(name);
}

static void add_value(struct target *target, uint64_t value)
{
    APPEND(target->kernel_values, target->kernel_value_count, target->kernel_value_capacity, value);
}

/* Each has a line "signal: NUMBER/VALUE". */
static void read_timers(struct target *target, pid_t program)
{
    char *text = proc_text(program, "timers");
    for (char *at = text; at && (at = strstr(at, "signal:")) && (at = strchr(at, '/'));)
        add_value(target, strtoull(at + 1, &at, 16));
    free(text);
}

void kernel_pointers_read(struct target *target, pid_t program)
{
    read_timers(target, program);
    DIR *folder = proc_open_folder(program, "fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char link[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) <= 0)
            continue;
        if (strcmp(link, "anon_inode:[eventpoll]") == 0)
            read_events(target, program, entry->d_name);
        else if (strcmp(link, "anon_inode:[io_uring]") == 0)
            target_add_doubt(target, "a request to io_uring, which the kernel does not show");
    }
    if (folder)
        closedir(folder);
}

bool kernel_pointers_may_have_signal_stacks(const struct modules *modules)
{
    for (struct module *it = modules->items; it < modules->items + modules->count; it++)
        if (it->code && module_imports(it, "sigaltstack") && it != modules_memgc(modules))
            return true;
    return false;
}

void kernel_pointers_ask_threads(struct target *target, struct forked_copy *copy,
                                 const struct stopped_threads *threads)
{
    for (size_t i = 0; i < MIN(threads->count, MOST_ASKED_THREADS); i++) {
        stack_t stack = {0};
        struct remote_call call = {copy->system_call, .arguments = {SYS_sigaltstack},
                                   .data = &stack, .data_bytes = sizeof stack, .data_argument = 2};
        if (forked_copy_call(copy, &threads->items[i], &call) && stack.ss_sp)
            add_value(target, (uintptr_t)stack.ss_sp);
    }
}
