/* The supervisor of a process that was running already. It is not that process's parent, and passes
 * nothing on to it. */
#include "tools/recorder/job.h"

#include "base/clock.h"
#include "tools/attach/attachment.h"
#include "tools/recorder/exits.h"
#include "tools/recorder/runs.h"
#include "tools/support/message.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { LOOK_MS = 250, NS_PER_MS = 1000000 };

/* A signal that is ignored, as under nohup, stays so. A shell ignores SIGINT for all that it starts
 * in the background, where the user means no such thing. */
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

/* The line stirs only if the recorder has died. */
static void await_end(const struct job *job, int line)
{
    int process = exits_watch(job->program), status;
    struct pollfd watches[] = {
        {watch_signals(), POLLIN, 0}, {line, POLLIN, 0}, {process, POLLIN, 0}};
    uint64_t start_ns = monotonic_ns(), span_ns = job->duration_ns ? job->duration_ns : UINT64_MAX;
    for (uint64_t past_ns = 0; past_ns < span_ns; past_ns = monotonic_ns() - start_ns)
        if (poll(watches, 3, (int)MIN((span_ns - past_ns) / NS_PER_MS + 1, LOOK_MS)) > 0 ||
            exits_check(job->program, process, &status))
            break;
}

int supervise_attached(struct job *job)
{
    char *library = record_find_preload();
    if (!library)
        cli_fatal("cannot find memgc's library: it belongs in %s", PKGLIBDIR);
    int listener = supervisor_listen(job), line;
    if (pipe2(job->roll, O_CLOEXEC) != 0 || fcntl(job->roll[1], F_SETFL, O_NONBLOCK) != 0)
        cli_fatal("cannot make a pipe: %m");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pid_t recorder = supervisor_start_recorder(job, listener, &line);
    if (recorder < 0)
        exit(EXIT_FAILURE);

    struct attachment attachment;
    struct attach_terms terms = {job->invitation, job->cpu_period_ns > 0, job->ignores_python,
                                 job->roll[0]};
    char *refusal = attachment_begin(&attachment, job->program, library, &terms);
    free(library);
    if (refusal) {
        cli_error("%s", refusal);
        free(refusal);
        return EXIT_FAILURE;
    }
    if (job->runs && !runs_mark_latest(job->runs, job->folder))
        cli_warning("cannot point the link in %s to this run: %m", job->runs);
    if (job->runs && job->max_bytes)
        runs_prune(job->runs);
    if (!job->duration_ns && isatty(STDERR_FILENO))
        cli_note("recording process %d; Ctrl-C ends that, and leaves it running", job->program);
    await_end(job, line);

    /* All the traces end first and at once. */
    supervisor_await_traces(line, EXIT_STATUS_UNKNOWN, recorder, &job->invitation);
    attachment_end(&attachment);
    return EXIT_SUCCESS;
}
