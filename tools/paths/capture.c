#include "tools/paths/capture.h"

#include "tools/support/memory.h"
#include "tools/target/machine.h"
#include "tools/target/stop_all_threads.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void read_events(struct capture *capture, const char *descriptor)
{
    char *name = must_format("fdinfo/%s", descriptor),
         *text = proc_text(capture->modules->pid, name);
    for (char *at = text; at && (at = strstr(at, " data:"));) {
        capture->event_data = must_grow(capture->event_data, &capture->event_capacity,
                                        capture->event_count + 1, sizeof *capture->event_data);
        capture->event_data[capture->event_count++] = strtoull(at + strlen(" data:"), &at, 16);
    }
    free(text);
    free(name);
}

static void read_all_events(struct capture *capture)
{
    static const char epoll[] = "anon_inode:[eventpoll]";
    char *path = must_format("/proc/%d/fd", capture->modules->pid), target[sizeof epoll];
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) == sizeof epoll - 1 &&
            memcmp(target, epoll, sizeof epoll - 1) == 0)
            read_events(capture, entry->d_name);
    if (folder)
        closedir(folder);
    free(path);
}

static void describe_threads(struct capture *capture, const struct capture_order *order,
                             const struct threads *threads, uint64_t exit_function)
{
    struct territory *territory = &capture->territory;
    territory->threads = must_alloc(threads->count, sizeof *territory->threads);
    territory->thread_count = threads->count;
    for (size_t i = 0; i < threads->count; i++) {
        struct heap_thread *thread = &territory->threads[i];
        standstill_describe(&threads->items[i], thread);
        thread->is_main = thread->id == order->pid;
        struct machine_view view = machine_view(&thread->state);
        if (order->release && view.system_call >= 0 && view.arguments[0] == order->release)
            thread->exit_function = exit_function;
    }
}

static void name_threads(struct territory *territory)
{
    for (size_t i = 0; i < territory->thread_count; i++) {
        struct heap_thread *thread = &territory->threads[i];
        char *name = proc_text(thread->id, "comm");
        if (name)
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        free(name);
    }
}

/* What does not change for long is read while the program runs, unless it is about to end. */
static void read_the_rest(struct capture *capture)
{
    name_threads(&capture->territory);
    read_all_events(capture);
}

static char *stop_and_fork(struct capture *capture, const struct capture_order *order)
{
    uint64_t exit_function = module_symbol(capture->modules->libc, "exit");
    struct threads threads;
    char *problem = standstill_begin(capture->modules, order->directory_address, &threads);
    if (problem)
        return problem;
    describe_threads(capture, order, &threads, exit_function);
    problem = frozen_save(&capture->frozen, threads.items[0].id);
    if (!problem)
        problem = copy_make(&capture->copy, &threads);
    if (order->release) {
        read_the_rest(capture);
        proc_write(threads.items[0].id, order->release, &(uint32_t){0}, sizeof(uint32_t));
    }
    threads_release(&threads);
    return problem;
}

char *capture_take(struct capture *capture, const struct capture_order *order)
{
    capture->territory.frozen = &capture->frozen;
    capture->modules = modules_open(order->pid);
    if (!capture->modules)
        return must_format("it cannot be read: %s", strerror(errno));
    char *problem = copy_prepare(&capture->copy, capture->modules, order->directory.spare_stack);
    if (problem || (problem = frozen_survey(&capture->frozen, capture->modules->pid)) ||
        (problem = stop_and_fork(capture, order)))
        return problem;
    copy_isolate(&capture->copy);
    if (!order->release)
        read_the_rest(capture);
    capture->modules->pid = capture->copy.thread.id;
    modules_refresh(capture->modules);
    return frozen_open(&capture->frozen, capture->copy.thread.id);
}

void capture_free(struct capture *capture)
{
    frozen_free(&capture->frozen);
    copy_destroy(&capture->copy);
    modules_close(capture->modules);
    free(capture->territory.threads);
    territory_free(&capture->territory);
    free(capture->event_data);
}
