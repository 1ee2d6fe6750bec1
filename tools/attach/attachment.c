#include "tools/attach/attachment.h"

#include "tools/attach/entry_patches.h"
#include "tools/attach/injection.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/target/modules.h"
#include "tools/target/seccomp.h"
#include "tools/target/stop_all_threads.h"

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

static void leave(pid_t pid, struct attach_request request)
{
    request.action = ATTACH_LEAVE;
    /* It may have installed a seccomp filter since we attached. */
    const char *call;
    struct refusal refusal =
        seccomp_check(pid, false, &call) == FILTERS_ALLOW
            ? injection_call(pid, NULL, &request)
            : REFUSE(NULL, "it now has a seccomp filter that may not allow the change");
    if (!refusal.problem)
        refusal = entry_patches_remove(pid);
    if (refusal.problem && entry_patches_state(pid) == PATCHES_PRESENT)
        cli_warning("the calls of process %d still pass through memgc's library, which records "
                    "nothing: %s",
                    pid, refusal.problem);
    free(refusal.problem);
}

static bool has_joined(const struct joined_pids *joined, pid_t pid)
{
    for (size_t i = 0; i < joined->count; i++)
        if (joined->pids[i] == pid)
            return true;
    return false;
}

/* A child inherits the patches even if it does not join: with no recorder, or after that ended. */
static void leave_with_descendants(pid_t pid, const struct attach_request *request,
                                   const struct joined_pids *joined)
{
    leave(pid, *request);
    pid_t *descendants;
    size_t count = proc_descendants(pid, &descendants);
    for (size_t i = 0; i < count; i++)
        if (!has_joined(joined, descendants[i]) &&
            entry_patches_state(descendants[i]) == PATCHES_PRESENT)
            leave(descendants[i], *request);
    free(descendants);
}

static void leave_all(const struct attachment *attachment, struct joined_pids *joined)
{
    leave_with_descendants(attachment->pid, &attachment->request, joined);
    while (joined->pipe >= 0 &&
           poll(&(struct pollfd){joined->pipe, POLLIN, 0}, 1, PIPE_PATIENCE_MS) > 0)
        read_joined(joined);
    for (size_t i = 0; i < joined->count; i++)
        if (joined->pids[i] != attachment->pid)
            leave_with_descendants(joined->pids[i], &attachment->request, joined);
}

static void await_end(int control, struct joined_pids *joined)
{
    for (;;) {
        struct pollfd watches[] = {{control, POLLIN, 0}, {joined->pipe, POLLIN, 0}};
        if (poll(watches, LENGTH_OF(watches), -1) > 0 && watches[0].revents)
            return;
        if (watches[1].revents)
            read_joined(joined);
    }
}

/* Those that were forked after their parent had joined the recorder, and before it was patched. */
static void patch_early_children(pid_t pid)
{
    pid_t *children;
    size_t count = proc_descendants(pid, &children);
    for (size_t i = 0; i < count; i++) {
        if (entry_patches_state(children[i]) != PATCHES_AWAITED)
            continue;
        struct entry_patches *patches;
        struct refusal refusal = entry_patches_plan(children[i], &patches);
        if (!refusal.problem)
            refusal = entry_patches_apply(patches);
        if (refusal.problem && entry_patches_state(children[i]) == PATCHES_AWAITED)
            cli_warning("the blocks of process %d are not seen: %s", children[i], refusal.problem);
        entry_patches_free(patches);
        free(refusal.problem);
    }
    free(children);
}

/* The entries are patched last, so that each thread's first call finds the recording's rate. */
static struct refusal enter(pid_t pid, const char *library, const struct attach_request *request)
{
    char *obstacle = stop_all_threads_foresee(pid);
    if (obstacle)
        return (struct refusal){.problem = obstacle, .cure = "try again, or " CURE_RESTART};
    struct entry_patches *patches = NULL;
    struct refusal refusal =
        injection_call(pid, library, &(struct attach_request){.action = ATTACH_PREPARE});
    if (!refusal.problem)
        refusal = entry_patches_plan(pid, &patches);
    if (!refusal.problem)
        refusal = injection_call(pid, NULL, request);
    if (!refusal.problem) {
        refusal = entry_patches_apply(patches);
        if (refusal.problem)
            leave_with_descendants(pid, request, &(struct joined_pids){0});
        else
            patch_early_children(pid);
    }
    entry_patches_free(patches);
    return refusal;
}

/* Returns 0 in the new keeper, which has only these two descriptors beyond the standard ones. */
static pid_t fork_keeper(int control, int joined_pids)
{
    pid_t keeper = fork();
    if (keeper != 0)
        return keeper;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    process_close_all_but((int[]){control, joined_pids}, 2);
    return 0;
}

/* Answers on `control` with a string, which is empty if it has attached. */
static void run_keeper(const struct attachment *attachment, const char *library,
                       struct purpose purpose, int control)
{
    struct refusal refusal = refusal_find(attachment->pid, purpose);
    if (!refusal.problem)
        refusal = enter(attachment->pid, library, &attachment->request);
    char *text = refusal_text(attachment->pid, refusal);
    send(control, text ? text : "", text ? strlen(text) + 1 : 1, MSG_NOSIGNAL);
    struct joined_pids joined = {.pipe = attachment->joined_pids};
    bool is_left_by_another = purpose.records && joined.pipe < 0;
    if (!text && !is_left_by_another) {
        await_end(control, &joined);
        leave_all(attachment, &joined);
    }
    free(text);
    free(joined.pids);
}

char *attachment_begin(struct attachment *attachment, pid_t pid, const char *library,
                       const struct attach_terms *terms)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        cli_fatal("cannot make a socket: %m");
    *attachment = (struct attachment){
        .control = ends[0], .pid = pid, .request.action = ATTACH_PROBE, .joined_pids = -1};
    if (terms) {
        attachment->request =
            (struct attach_request){ATTACH_RECORD, terms->disabled_adapters, terms->invitation};
        attachment->joined_pids = terms->joined_pids;
    }
    attachment->keeper = fork_keeper(ends[1], attachment->joined_pids);
    if (attachment->keeper < 0)
        cli_fatal("cannot start a process: %m");
    if (attachment->keeper == 0) {
        run_keeper(attachment, library, (struct purpose){terms, terms && terms->samples_cpu},
                   ends[1]);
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

static void replace_keeper(const struct attachment *attachment)
{
    pid_t keeper = fork_keeper(-1, attachment->joined_pids);
    if (keeper == 0) {
        leave_all(attachment, &(struct joined_pids){.pipe = attachment->joined_pids});
        _exit(EXIT_SUCCESS);
    }
    if (keeper > 0)
        TEMP_FAILURE_RETRY(waitpid(keeper, NULL, 0));
}

void attachment_end(struct attachment *attachment)
{
    int status = 0;
    shutdown(attachment->control, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(attachment->keeper, &status, 0));
    close(attachment->control);
    if (WIFSIGNALED(status))
        replace_keeper(attachment);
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
