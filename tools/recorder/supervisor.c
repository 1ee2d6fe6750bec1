#include "tools/recorder/supervisor.h"

#include "base/clock.h"
#include "channel/messages.h"
#include "channel/stall_flag.h"
#include "tools/attach/attachment.h"
#include "tools/attach/preload.h"
#include "tools/recorder/descendants.h"
#include "tools/recorder/recorder.h"
#include "tools/recorder/run_folders.h"
#include "tools/recorder/signals/relay.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/target/exits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
    POLL_MS = 250,
    PATIENT_POLLS = CHANNEL_PATIENCE_NS / NS_PER_MS / POLL_MS
};

/* What this process was started with and has changed. The program gets it back. */
struct inherited_signals {
    sigset_t mask;
    struct sigaction on_child;
    int on_parent_death;
};

/* Makes up the invitation, and returns the socket that it names. */
static int listen_for_processes(struct job *job)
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
    const struct inherited_signals *inherited = context;
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    /* Our parent has asked that its death end its child. Any other signal can be passed on. */
    if (inherited->on_parent_death == SIGKILL)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

/* Returns the recorder's pid or -1, and sets our end of the socket to it. */
static pid_t start_recorder(struct job *job, int listener, int *control)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        setsid();
        process_close_all_but((int[]){listener, ends[1], job->file.descriptor, job->joined_pids[1]},
                              4);
        recorder_run(job, listener, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        cli_warning("cannot start the recorder, so the program runs without it: %m");
    *control = ends[0];
    return pid;
}

static void warn_of_dead_recorder(void)
{
    cli_warning("the recorder has died, so the trace ends early; the program is not affected");
}

/* The copies that snapshots fork from the program are our children too. */
static void reap_copies(const struct relay *relay, pid_t recorder)
{
    for (;;) {
        siginfo_t ended = {0};
        waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
        pid_t pid = ended.si_pid;
        if (pid == 0 || pid == relay->program || pid == recorder ||
            pid == relay->witnesses[IN_GROUP].pid || pid == relay->witnesses[OUTSIDE_GROUP].pid)
            return;
        waitpid(pid, NULL, 0);
    }
}

/* Returns the program's wait status. Sets *recorder to -1 if that dies first. */
static int wait_for_program(struct relay *relay, pid_t *recorder)
{
    for (;;) {
        relay_until_child_changes(relay);
        reap_copies(relay, *recorder);
        int status;
        if (*recorder > 0 && waitpid(*recorder, &status, WNOHANG) > 0) {
            *recorder = -1;
            if (status != 0)
                warn_of_dead_recorder();
        }
        if (waitpid(relay->program, &status, WNOHANG | WUNTRACED) <= 0)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        relay_follow_stop(relay, WSTOPSIG(status));
    }
}

/* Waits until the recorder has answered or died. Returns false, after a warning, if it is stopped
 * or stuck instead, which shows in its using no processor time. If a process of the program has
 * already waited for it in vain, one idle poll is enough. */
static bool await_recorder(int control, pid_t recorder, const struct invitation *invitation)
{
    clockid_t clock;
    if (clock_getcpuclockid(recorder, &clock) != 0)
        return true;
    struct timespec last = {0}, used = {0};
    for (int idle_polls = 0; poll(&(struct pollfd){control, POLLIN, 0}, 1, POLL_MS) <= 0;
         last = used) {
        clock_gettime(clock, &used);
        idle_polls = memcmp(&used, &last, sizeof used) == 0 ? idle_polls + 1 : 0;
        if (idle_polls >= PATIENT_POLLS || (idle_polls > 0 && memgc_stall_flag_is_up(invitation))) {
            cli_warning("the recorder, process %d, stands still, so the traces are unfinished; it "
                        "finishes them if it goes on, as after 'kill -CONT %d'",
                        recorder, recorder);
            return false;
        }
    }
    return true;
}

/* Those that are pending were meant for the program. */
static void accept_ending_signals(void)
{
    sigset_t blocked;
    sigfillset(&blocked);
    while (sigtimedwait(&blocked, NULL, &(struct timespec){0}) > 0)
        ;
    sigdelset(&blocked, SIGHUP);
    sigdelset(&blocked, SIGINT);
    sigdelset(&blocked, SIGTERM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static void await_traces(int control, int status, pid_t recorder,
                         const struct invitation *invitation)
{
    bool is_sent = send(control, &status, sizeof status, MSG_NOSIGNAL) == sizeof status;
    /* This may take a while, and the user may give up on it. The recorder goes on. But at first a
     * signal may be the one that ended the program, on its way to every process of a service. */
    if (is_sent && poll(&(struct pollfd){control, POLLIN, 0}, 1, POLL_MS) <= 0)
        accept_ending_signals();

    char byte = 0;
    if (!is_sent || (await_recorder(control, recorder, invitation) &&
                     TEMP_FAILURE_RETRY(read(control, &byte, 1)) != 1))
        warn_of_dead_recorder();
}

static void block_all_signals(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, before);
}

static void mark_latest_run(const struct job *job)
{
    if (job->runs && !run_folders_mark_latest(job->runs, job->folder))
        cli_warning("cannot point the link in %s to this run: %m", job->runs);
}

static void set_environment(const struct job *job)
{
    if (!preload_enable(job->command[0]))
        return;
    for (unsigned i = 0; i < ADAPTER_COUNT; i++)
        if (job->disabled_adapters & 1u << i && setenv(adapter_variable(i), "0", true) != 0)
            cli_fatal("cannot set %s: %m", adapter_variable(i));

    char text[sizeof job->invitation + 1] = "";
    memcpy(text, &job->invitation, sizeof job->invitation);
    if (setenv(HANDSHAKE_VARIABLE, text, true) != 0)
        cli_fatal("cannot set %s: %m", HANDSHAKE_VARIABLE);
}

void supervise(struct job *job)
{
    int listener = listen_for_processes(job);
    set_environment(job);

    struct inherited_signals inherited;
    block_all_signals(&inherited.mask);
    prctl(PR_GET_PDEATHSIG, &inherited.on_parent_death);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);

    job->supervisor = getpid();
    struct relay relay;
    relay_begin(&relay, job->command);
    job->program = process_start(job->command[0], job->command, restore_signals, &inherited);
    if (job->program < 0) {
        relay_end(&relay);
        return;
    }
    relay.program = job->program;
    mark_latest_run(job);
    int control;
    pid_t recorder = start_recorder(job, listener, &control);
    process_close_all_but(
        (int[]){control, relay.witnesses[IN_GROUP].socket, relay.witnesses[OUTSIDE_GROUP].socket},
        3);
    if (job->runs && job->max_bytes)
        run_folders_prune(job->runs);
    int status = wait_for_program(&relay, &recorder);
    relay_end(&relay);
    if (recorder > 0)
        await_traces(control, status, recorder, &job->invitation);

    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
        relay_take_default_action(WTERMSIG(status));
    }
    exit(process_exit_status(status));
}

/* The signals that end an attached recording. SIGHUP does not if it is ignored, as under nohup.
 * SIGINT always does, since a shell ignores that for every background job unasked. */
static int watch_signals(void)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&endings, SIGHUP);
    return signalfd(-1, &endings, SFD_CLOEXEC);
}

/* Waits for the duration, a signal, the end of the program or the death of the recorder, which is
 * the only thing that makes `control` readable. */
static void await_end(const struct job *job, int control, struct descendants *descendants)
{
    int process = exits_watch(job->program), status;
    struct pollfd watches[] = {
        {watch_signals(), POLLIN, 0}, {control, POLLIN, 0}, {process, POLLIN, 0}};
    uint64_t start_ns = monotonic_ns(), span_ns = job->duration_ns ? job->duration_ns : UINT64_MAX;
    for (uint64_t past_ns = 0; past_ns < span_ns; past_ns = monotonic_ns() - start_ns) {
        if (poll(watches, 3, (int)MIN((span_ns - past_ns) / NS_PER_MS + 1, POLL_MS)) > 0 ||
            exits_check(job->program, process, &status))
            break;
        descendants_follow(descendants);
    }
}

int supervise_attached(struct job *job)
{
    char *library = preload_find();
    if (!library)
        cli_fatal("cannot find memgc's library: it belongs in %s", PKGLIBDIR);
    int listener = listen_for_processes(job), control;
    if (pipe2(job->joined_pids, O_CLOEXEC) != 0 ||
        fcntl(job->joined_pids[1], F_SETFL, O_NONBLOCK) != 0)
        cli_fatal("cannot make a pipe: %m");
    block_all_signals(NULL);
    pid_t recorder = start_recorder(job, listener, &control);
    if (recorder < 0)
        exit(EXIT_FAILURE);
    process_close_all_but((int[]){control, job->joined_pids[0]}, 2);

    struct attachment attachment;
    struct attach_terms terms = {job->invitation, job->cpu_period_ns > 0, job->disabled_adapters,
                                 job->joined_pids[0]};
    struct descendants *descendants = descendants_create(job, library, &terms, control);
    char *refusal = attachment_begin(&attachment, job->program, library, &terms);
    free(library);
    if (refusal) {
        cli_error("%s", refusal);
        free(refusal);
        descendants_destroy(descendants);
        return EXIT_FAILURE;
    }
    mark_latest_run(job);
    if (job->runs && job->max_bytes)
        run_folders_prune(job->runs);
    descendants_follow(descendants);
    if (!job->duration_ns && isatty(STDERR_FILENO))
        cli_note("recording process %d; Ctrl-C ends that, and leaves it running", job->program);
    await_end(job, control, descendants);
    descendants_destroy(descendants);

    /* The traces all end at one moment, before the library is taken out of any process. */
    await_traces(control, EXIT_STATUS_UNKNOWN, recorder, &job->invitation);
    accept_ending_signals();
    attachment_end(&attachment);
    return EXIT_SUCCESS;
}
