#include "tools/attach/attachment.h"

#include "tools/attach/injection.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/target/modules.h"
#include "tools/target/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_BYTES = 1024, PIPE_PATIENCE_MS = 2000 };

/* The processes that have joined, and may still be there. */
struct joined_pids {
    int pipe; /* -1 after its end */
    pid_t *pids;
    size_t count, capacity;
};

static void read_joined(struct joined_pids *joined)
{
    pid_t pid;
    if (read(joined->pipe, &pid, sizeof pid) != sizeof pid) {
        joined->pipe = -1;
        return;
    }
    /* Before it grows, it drops those that have gone. */
    if (joined->count == joined->capacity)
        for (size_t i = joined->count; i-- > 0;)
            if (kill(joined->pids[i], 0) != 0)
                joined->pids[i] = joined->pids[--joined->count];
    APPEND(joined->pids, joined->count, joined->capacity, pid);
}

static void leave(pid_t pid, const struct attach_request *request)
{
    /* It may have installed a seccomp filter since we attached. */
    const char *call;
    struct refusal refusal =
        seccomp_check(pid, false, &call) == FILTERS_ALLOW
            ? injection_call(pid, NULL, request)
            : REFUSE(NULL, "it now has a seccomp filter that may not allow the change");
    struct modules *modules = refusal.problem ? modules_open(pid) : NULL;
    if (modules && refusal_find_library(modules))
        cli_warning("the calls of process %d still pass through memgc's library, which records "
                    "nothing: %s",
                    pid, refusal.problem);
    modules_close(modules);
    free(refusal.problem);
}

static void await_end_and_leave(pid_t pid, struct attach_request *request, int control,
                                struct joined_pids *joined)
{
    for (;;) {
        struct pollfd watches[] = {{control, POLLIN, 0}, {joined->pipe, POLLIN, 0}};
        if (poll(watches, LENGTH_OF(watches), -1) > 0 && watches[0].revents)
            break;
        if (watches[1].revents)
            read_joined(joined);
    }
    request->action = ATTACH_LEAVE;
    leave(pid, request);
    while (joined->pipe >= 0 &&
           poll(&(struct pollfd){joined->pipe, POLLIN, 0}, 1, PIPE_PATIENCE_MS) > 0)
        read_joined(joined);
    for (size_t i = 0; i < joined->count; i++)
        if (joined->pids[i] != pid)
            leave(joined->pids[i], request);
}

/* Answers on `control` with a string, which is empty if it has attached. */
static void run_keeper(pid_t pid, const char *library, const struct attach_terms *terms,
                       int control)
{
    struct joined_pids joined = {.pipe = terms ? terms->joined_pids : -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    process_close_all_but((int[]){control, joined.pipe}, 2);

    struct attach_request request = {.action = ATTACH_PROBE};
    if (terms)
        request =
            (struct attach_request){ATTACH_RECORD, terms->disabled_adapters, terms->invitation};
    struct refusal refusal =
        refusal_find(pid, (struct purpose){terms, terms && terms->samples_cpu});
    if (!refusal.problem)
        refusal = injection_call(pid, library, &request);
    char *text = refusal_text(pid, refusal);
    send(control, text ? text : "", text ? strlen(text) + 1 : 1, MSG_NOSIGNAL);
    if (!text)
        await_end_and_leave(pid, &request, control, &joined);
    free(text);
    free(joined.pids);
}

char *attachment_begin(struct attachment *attachment, pid_t pid, const char *library,
                       const struct attach_terms *terms)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        cli_fatal("cannot make a socket: %m");
    *attachment = (struct attachment){fork(), ends[0]};
    if (attachment->keeper < 0)
        cli_fatal("cannot start a process: %m");
    if (attachment->keeper == 0) {
        run_keeper(pid, library, terms, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    char answer[ANSWER_BYTES + 1] = "";
    ssize_t bytes = TEMP_FAILURE_RETRY(recv(ends[0], answer, ANSWER_BYTES, 0));
    if (bytes == 1)
        return NULL;
    attachment_end(attachment);
    return bytes > 1 ? must_strdup(answer)
                     : must_format("cannot attach to process %d: memgc's keeper has died", pid);
}

void attachment_end(struct attachment *attachment)
{
    shutdown(attachment->control, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(attachment->keeper, NULL, 0));
    close(attachment->control);
}

/* The owner of a user namespace has every right in it, once inside. There is no way back out. */
static _Noreturn void make_socket_inside(int user, int network, int domain, int type, int place)
{
    bool is_inside = setns(network, CLONE_NEWNET) == 0 ||
                     (setns(user, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0);
    int made = is_inside ? socket(domain, type, 0) : -1;
    _exit(made >= 0 && dup3(made, place, O_CLOEXEC) >= 0 && close(made) == 0 ? 0 : EPERM);
}

int attachment_socket(pid_t pid, int domain, int type)
{
    int made = socket(domain, type, 0), network = proc_open(pid, "ns/net", O_RDONLY), status = 0;
    if (made >= 0 && network >= 0 &&
        proc_namespace(pid, "net") != proc_namespace(getpid(), "net")) {
        /* The child shares our descriptors, and puts its socket in the place of ours. */
        int user = proc_open(pid, "ns/user", O_RDONLY);
        pid_t child = (pid_t)syscall(SYS_clone, (long)CLONE_FILES, 0L, 0L, 0L, 0L);
        if (child == 0)
            make_socket_inside(user, network, domain, type, made);
        if (child < 0 || waitpid(child, &status, __WALL) != child || status != 0) {
            close(made);
            made = -1;
        }
        if (user >= 0)
            close(user);
    }
    if (network >= 0)
        close(network);
    if (status != 0)
        errno = EPERM;
    return made;
}
