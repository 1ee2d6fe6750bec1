#include "tools/attach/injection.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/remote_call.h"
#include "tools/target/safe_point.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 5, MOST_TRIES = 1000, LOADER_PAUSE_US = 10000 };

struct injection {
    struct modules *modules;
    struct caller caller;
    uint64_t libc_word;
    const char *hazard; /* that kept the last search from finding a safe point */
    char loader_error[256];
};

/* A word of libc's code, which moves if the process executes another program. */
static uint64_t read_libc_word(const struct injection *injection)
{
    uint64_t word = 0;
    proc_read(injection->modules->pid, injection->caller.errno_location, &word, sizeof word);
    return word;
}

static int try_call(struct injection *injection, struct remote_call *call)
{
    struct stopped_thread thread;
    int error = safe_point_search(injection->modules, TIMEOUT_SECONDS * NS_PER_SECOND, &thread,
                                  &injection->hazard);
    if (error)
        return error;
    error = read_libc_word(injection) == injection->libc_word
                ? remote_call_make(&injection->caller, &thread, call)
                : -ESRCH;
    for (size_t i = 0; !error && call->on_zero_result && i < sizeof injection->loader_error - 1;
         i++)
        if (!proc_read(thread.id, call->on_zero_result + i, &injection->loader_error[i], 1) ||
            !injection->loader_error[i])
            break;
    thread_release(&thread);
    return error;
}

/* Returns 0 or -errno. */
static int call_in_process(struct injection *injection, struct remote_call *call)
{
    uint64_t deadline_ns = monotonic_ns() + TIMEOUT_SECONDS * NS_PER_SECOND;
    int error;
    while ((error = try_call(injection, call)) == -EDEADLK && monotonic_ns() < deadline_ns)
        usleep(LOADER_PAUSE_US);
    return error;
}

static struct remote_call libc_call(const struct injection *injection, const char *function,
                                    const char *text, uint64_t number)
{
    return (struct remote_call){
        .function = module_symbol(injection->modules->libc, function),
        .arguments = {text ? 0 : number, number},
        .data = (char *)text,
        .data_bytes = text ? strlen(text) + 1 : 0,
    };
}

/* The library must be global so that later modules bind to its symbols. */
static int load_path(struct injection *injection, char *path)
{
    struct remote_call call = libc_call(injection, "dlopen", path, RTLD_NOW | RTLD_GLOBAL);
    call.on_zero = module_symbol(injection->modules->libc, "dlerror");
    int error = call_in_process(injection, &call);
    free(path);
    return error ? error : call.result ? 0 : -ELIBACC;
}

static int copy_file(const char *from, pid_t pid, int descriptor)
{
    char *to = must_format("fd/%d", descriptor);
    int source = open(from, O_RDONLY | O_CLOEXEC), copy = proc_open(pid, to, O_WRONLY);
    ssize_t bytes = source < 0 || copy < 0 ? -1 : 1;
    while (bytes > 0)
        bytes = sendfile(copy, source, NULL, INT_MAX);
    int error = bytes < 0 ? -errno : 0;
    if (source >= 0)
        close(source);
    if (copy >= 0)
        close(copy);
    free(to);
    return error;
}

/* For a process that cannot see or read the file. The loader remembers the path, and would give
 * this library to a later dlopen() of it. The "./" keeps it apart from any of the program's. */
static int load_copy(struct injection *injection, const char *library)
{
    char name[] = PRELOAD_NAME;
    struct remote_call create = libc_call(injection, "memfd_create", name, MFD_CLOEXEC);
    int error = call_in_process(injection, &create), descriptor = (int)create.result;
    if (error || descriptor < 0)
        return error ? error : -create.error;
    error = copy_file(library, injection->modules->pid, descriptor);
    if (!error)
        error = load_path(injection, must_format("/proc/thread-self/./fd/%d", descriptor));
    /* By system call, since close() would act on a request to cancel the thread. */
    struct remote_call discard = libc_call(injection, "syscall", NULL, descriptor);
    discard.arguments[0] = SYS_close;
    call_in_process(injection, &discard);
    return error;
}

static bool lacks_static_tls(const struct injection *injection)
{
    return strstr(injection->loader_error, "static TLS");
}

static int load(struct injection *injection, const char *library)
{
    int error = proc_sees_same_file(injection->modules->pid, library)
                    ? load_path(injection, must_strdup(library))
                    : -ELIBACC;
    if (error == -ELIBACC && !lacks_static_tls(injection))
        error = load_copy(injection, library);
    modules_refresh(injection->modules);
    return error;
}

static int call_library(struct injection *injection, struct attach_request request)
{
    uint64_t function = module_symbol(refusal_find_library(injection->modules), ATTACH_ENTRY);
    int result = function ? -EAGAIN : -ESRCH;
    for (int tries = 0; result == -EAGAIN && tries < MOST_TRIES; tries++) {
        struct remote_call call = {
            .function = function, .data = &request, .data_bytes = sizeof request};
        int error = call_in_process(injection, &call);
        if (error)
            return error;
        result = (int)call.result;
    }
    return result;
}

static struct refusal explain(const struct injection *injection, int error)
{
    switch (-error) {
    case 0:
        return (struct refusal){0};
    case EAGAIN:
        return REFUSE("try again, or " CURE_RESTART, "no safe moment came: its threads stayed %s",
                      injection->hazard);
    case EDEADLK:
        return REFUSE("try again", "no safe moment came: one of its threads stayed inside the "
                                   "loader, or a constructor");
    case ELIBACC:
        if (lacks_static_tls(injection))
            return REFUSE("start it with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4096",
                          "it has no static TLS left for memgc's library");
        return REFUSE("make the library readable to it at the same path, or give it a /proc",
                      "its loader says: %s", injection->loader_error);
    case EBUSY:
        return REFUSE("end that recording first", "a recording of it is under way");
    case ESRCH:
        return REFUSE("give the pid of a running program", "it has ended, or executed a program");
    case EPERM:
        return REFUSE("see what memgc doctor --pid says", "it may not be traced just now");
    case ETIMEDOUT:
        return REFUSE("try again", "one of its threads did not answer in time");
    default:
        return REFUSE(CURE_RESTART, "memgc's library failed in it: %s", strerror(-error));
    }
}

struct refusal injection_call(pid_t pid, const char *library, const struct attach_request *request)
{
    struct injection injection = {.modules = modules_open(pid), .hazard = "inside fork()"};
    bool can_call = injection.modules && caller_prepare(&injection.caller, injection.modules) &&
                    caller_use_loader_lock(&injection.caller, injection.modules);
    int error = can_call ? 0 : -ESRCH;
    if (!error)
        injection.libc_word = read_libc_word(&injection);
    if (!error && library && !refusal_find_library(injection.modules))
        error = load(&injection, library);
    if (!error)
        error = call_library(&injection, *request);
    modules_close(injection.modules);
    return explain(&injection, error);
}
