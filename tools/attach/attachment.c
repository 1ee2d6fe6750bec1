#include "tools/attach/attachment.h"

#include "tools/attach/injection.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/target/image.h"
#include "tools/target/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_BYTES = 1024, ROLL_PATIENCE_MS = 2000 };

/* The processes that have joined, and may still be there. */
struct roll {
    int pipe; /* -1 after its end */
    pid_t *pids;
    size_t count, capacity;
};

static void read_roll(struct roll *roll)
{
    pid_t pid;
    if (read(roll->pipe, &pid, sizeof pid) != sizeof pid) {
        roll->pipe = -1;
        return;
    }
    /* Before it grows, it drops those that have gone. */
    if (roll->count == roll->capacity)
        for (size_t i = roll->count; i-- > 0;)
            if (kill(roll->pids[i], 0) != 0)
                roll->pids[i] = roll->pids[--roll->count];
    roll->pids = must_grow(roll->pids, &roll->capacity, roll->count + 1, sizeof pid);
    roll->pids[roll->count++] = pid;
}

static void leave(pid_t pid, const struct visit *visit)
{
    /* It may have shut itself in since. */
    const char *call;
    struct refusal refusal =
        seccomp_judge(pid, false, &call) == FILTERS_ALLOW
            ? injection_visit(pid, NULL, visit)
            : REFUSE(NULL, "it now has a seccomp filter that may not allow the change");
    struct image *image = refusal.problem ? image_open(pid) : NULL;
    if (image && refusal_find_library(image))
        cli_warning("the calls of process %d still pass through memgc's library, which records "
                    "nothing: %s",
                    pid, refusal.problem);
    image_close(image);
    free(refusal.problem);
}

static void stay_and_leave(pid_t pid, struct visit *visit, int line, struct roll *roll)
{
    for (;;) {
        struct pollfd watches[] = {{line, POLLIN, 0}, {roll->pipe, POLLIN, 0}};
        if (poll(watches, LENGTH_OF(watches), -1) > 0 && watches[0].revents)
            break;
        if (watches[1].revents)
            read_roll(roll);
    }
    visit->action = VISIT_LEAVE;
    leave(pid, visit);
    while (roll->pipe >= 0 &&
           poll(&(struct pollfd){roll->pipe, POLLIN, 0}, 1, ROLL_PATIENCE_MS) > 0)
        read_roll(roll);
    for (size_t i = 0; i < roll->count; i++)
        if (roll->pids[i] != pid)
            leave(roll->pids[i], visit);
}

/* Answers on `line` with a string, which is empty if it has attached. */
static void keep(pid_t pid, const char *library, const struct attach_terms *terms, int line)
{
    struct roll roll = {.pipe = terms ? terms->roll : -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    process_close_all_but((int[]){line, roll.pipe}, 2);

    struct visit visit = {.action = VISIT_PROBE};
    if (terms)
        visit = (struct visit){VISIT_RECORD, terms->spares_python, terms->invitation};
    struct refusal refusal =
        refusal_find(pid, (struct purpose){terms, terms && terms->samples_cpu});
    if (!refusal.problem)
        refusal = injection_visit(pid, library, &visit);
    char *text = refusal_text(pid, refusal);
    send(line, text ? text : "", text ? strlen(text) + 1 : 1, MSG_NOSIGNAL);
    if (!text)
        stay_and_leave(pid, &visit, line, &roll);
    free(text);
    free(roll.pids);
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
        keep(pid, library, terms, ends[1]);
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
    shutdown(attachment->line, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(attachment->keeper, NULL, 0));
    close(attachment->line);
}

static int open_namespace(pid_t pid, const char *kind)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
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
    int made = socket(domain, type, 0), network = open_namespace(pid, "net"), status = 0;
    struct stat ours, theirs;
    if (made >= 0 && network >= 0 && fstat(network, &theirs) == 0 &&
        stat("/proc/self/ns/net", &ours) == 0 && ours.st_ino != theirs.st_ino) {
        /* The child shares our descriptors, and puts its socket in the place of ours. */
        int user = open_namespace(pid, "user");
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
