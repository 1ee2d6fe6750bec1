/* Stands in for the program before whoever started `memgc record`. */
#include "tools/recorder/job.h"

#include "tools/attach/attachment.h"
#include "tools/recorder/runs.h"
#include "tools/support/message.h"
#include "tools/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* What this process was started with and has changed. The program gets it back. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

int supervisor_listen(struct job *job)
{
    struct invitation *invitation = &job->invitation;
    unsigned char *digits = (unsigned char *)invitation;
    if (getentropy(digits, sizeof *invitation) != 0)
        cli_fatal("cannot get random bytes: %m");
    for (size_t i = 0; i < sizeof *invitation; i++)
        digits[i] = "0123456789abcdefghijklmnopqrstuv"[digits[i] % 32];

    struct sockaddr_un address;
    socklen_t address_bytes = handshake_address(invitation, &address);
    const int type = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
    int listener =
        job->command ? socket(AF_UNIX, type, 0) : attachment_socket(job->program, AF_UNIX, type);
    if (listener < 0 && errno == EPERM && !job->command)
        cli_fatal("cannot attach to process %d: it is in another network namespace; run memgc as "
                  "root, or in that namespace",
                  job->program);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, address_bytes) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        cli_fatal("cannot make the recorder's socket: %m");
    return listener;
}

static void restore_signals(void *context)
{
    const struct inheritance *inheritance = context;
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}

pid_t supervisor_start_recorder(struct job *job, int listener, int *line)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        setsid();
        process_close_all_but((int[]){listener, ends[1], job->file.descriptor, job->roll[1]}, 4);
        recorder_run(job, listener, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        cli_warning("cannot start the recorder, so the program runs without it: %m");
    *line = ends[0];
    process_close_all_but((int[]){*line, job->roll[0]}, 2);
    return pid;
}

static bool is_job_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* Whether the program has had this signal already, as a member of our process group. */
static bool reached_program(const siginfo_t *info, pid_t program)
{
    int signal = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return info->si_code <= 0 && info->si_pid == program;
    /* A terminal signals its foreground group, but tells only the session's leader of a hang-up. */
    if (signal == SIGHUP || signal == SIGCONT)
        return getsid(0) != getpid();
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH || is_job_stop(signal);
}

static void relay(const siginfo_t *info, pid_t program)
{
    /* Our own writes raise signals too. */
    if (reached_program(info, program) || (info->si_code == SI_USER && info->si_pid == getpid()))
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(program, info->si_signo, info->si_value);
    else
        kill(program, info->si_signo);
}

/* Takes a signal's default action. */
static void suffer(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void warn_of_dead_recorder(void)
{
    cli_warning("the recorder has died, so the trace ends early; the program is not affected");
}

/* Returns the program's wait status. Sets *recorder to -1 if that dies first. */
static int wait_for_program(pid_t program, pid_t *recorder)
{
    sigset_t all;
    sigfillset(&all);
    bool job_is_stopping = false;
    for (;;) {
        siginfo_t info;
        int signal = sigwaitinfo(&all, &info), status;
        if (signal < 0)
            continue;
        job_is_stopping = is_job_stop(signal) || (job_is_stopping && signal != SIGCONT);
        if (signal != SIGCHLD || info.si_code <= 0)
            relay(&info, program);

        if (*recorder > 0 && waitpid(*recorder, &status, WNOHANG) > 0) {
            *recorder = -1;
            if (status != 0)
                warn_of_dead_recorder();
        }
        if (waitpid(program, &status, WNOHANG | WUNTRACED) <= 0)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        /* A shell must see its job stop. But whoever sends the program alone a SIGSTOP will also
         * wake it alone. */
        if (is_job_stop(WSTOPSIG(status)))
            suffer(WSTOPSIG(status));
        else if (job_is_stopping)
            suffer(SIGTSTP);
    }
}

void supervisor_await_traces(int line, int status, pid_t recorder,
                             const struct invitation *invitation)
{
    /* This may take a while, and the user may give up on it. The recorder goes on. */
    sigset_t impatient;
    sigfillset(&impatient);
    while (sigtimedwait(&impatient, NULL, &(struct timespec){0}) > 0)
        ;
    sigdelset(&impatient, SIGHUP);
    sigdelset(&impatient, SIGINT);
    sigdelset(&impatient, SIGTERM);
    sigprocmask(SIG_SETMASK, &impatient, NULL);

    char byte = 0;
    if (send(line, &status, sizeof status, MSG_NOSIGNAL) != sizeof status ||
        (stall_await(line, recorder, invitation) && TEMP_FAILURE_RETRY(read(line, &byte, 1)) != 1))
        warn_of_dead_recorder();
}

void supervise(struct job *job)
{
    int listener = supervisor_listen(job);
    record_set_environment(&job->invitation, job);

    struct inheritance inheritance;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    job->supervisor = getpid();
    job->program = process_start(job->command[0], job->command, restore_signals, &inheritance);
    if (job->program < 0)
        return;
    if (job->runs && !runs_mark_latest(job->runs, job->folder))
        cli_warning("cannot point the link in %s to this run: %m", job->runs);
    int line;
    pid_t recorder = supervisor_start_recorder(job, listener, &line);
    if (job->runs && job->max_bytes)
        runs_prune(job->runs);
    int status = wait_for_program(job->program, &recorder);
    if (recorder > 0)
        supervisor_await_traces(line, status, recorder, &job->invitation);

    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
        suffer(WTERMSIG(status));
    }
    exit(process_exit_status(status));
}
