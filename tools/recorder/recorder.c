#include "tools/recorder/recorder.h"

#include "tools/attach/preload.h"
#include "tools/recorder/frame_names.h"
#include "tools/recorder/notices.h"
#include "tools/recorder/pending_connections.h"
#include "tools/recorder/session.h"
#include "tools/recorder/workers.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/units.h"
#include "tools/target/exits.h"
#include "tools/target/proc.h"

#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* A daemon's parent may exit before its child has connected, so the recorder stays this long
     * after the last process that it knows. It also waits this long for the first process before it
     * looks for a reason why that has not joined. */
    GRACE_MS = 2000,
    /* So many processes are watched by a descriptor. The rest are looked for in sweeps, which come
     * the less often the more there are. */
    MOST_WATCHED = 16,
    SWEEP_NS = 10000000,
    SWEEP_NS_PER_PROCESS = 200000,
    /* A parent reports a moment after its child has gone, so it is given this many sweeps. */
    MOST_MISSES = 3,
};

enum { WATCH_CONTROL, WATCH_SIGNALS, WATCH_FINISHED, FIXED_WATCHES };

/* Comes on the control socket, and begins with a number that is no wait status. */
struct unrecorded_report {
    int mark;
    pid_t pid;
    char program[512], reason[1024];
};
enum { UNRECORDED_MARK = INT_MIN };

struct client {
    pid_t pid;
    struct session *session;
    int watch;       /* from exits_watch(), or -1 */
    unsigned misses; /* the sweeps that found it gone before its status was reported */
    bool ended;
};

struct recorder {
    struct job *job;
    struct run_state run;
    struct pending_connections pending;
    int descriptors[FIXED_WATCHES];
    struct session *spare; /* for the next process; may be NULL */

    struct client *clients; /* the oldest first */
    size_t client_count, client_capacity;
    size_t running, watched, most_watched; /* numbers of clients */
    uint64_t sweep_due_ns;
    uint64_t stop_ns; /* when a command's --duration is over, or 0 */

    bool first_has_trace; /* the file of -o has a trace, perhaps an empty one */
    bool program_ended;
    int program_status;
    struct session_totals totals;
};

static void start_watching(struct recorder *recorder, struct client *client)
{
    if (client->watch < 0 && recorder->watched < recorder->most_watched) {
        client->watch = exits_watch(client->pid);
        recorder->watched += client->watch >= 0;
    }
}

static void stop_watching(struct recorder *recorder, struct client *client)
{
    if (client->watch >= 0) {
        close(client->watch);
        recorder->watched--;
    }
    client->watch = -1;
}

static void mark_ended(struct recorder *recorder, struct client *client)
{
    stop_watching(recorder, client);
    recorder->running -= !client->ended;
    client->ended = true;
}

static void end_client(struct recorder *recorder, struct client *client, enum session_end reason,
                       int status)
{
    if (client->ended)
        return;
    mark_ended(recorder, client);
    session_end(client->session, reason, status);
}

/* Ends the session of the process's latest image. Returns whether it has any, ended or not. */
static bool end_process(struct recorder *recorder, pid_t pid, enum session_end reason, int status)
{
    for (size_t i = recorder->client_count; i-- > 0;) {
        if (recorder->clients[i].pid == pid) {
            end_client(recorder, &recorder->clients[i], reason, status);
            return true;
        }
    }
    return false;
}

/* Removes what any parent has reported of this pid, and returns it. */
static int take_reported_status(struct recorder *recorder, pid_t pid)
{
    int status = EXIT_STATUS_UNKNOWN;
    child_ends_take(&recorder->totals.child_ends, pid, &status);
    for (size_t i = 0; i < recorder->client_count; i++)
        child_ends_take(session_child_ends(recorder->clients[i].session), pid, &status);
    return status;
}

static void lose_process(void *context, pid_t pid, int error)
{
    struct recorder *recorder = context;
    char *program = proc_link(pid, "exe");
    run_lose_process(&recorder->run, pid, program ? program : "", error);
    free(program);
}

static void reject(struct recorder *recorder, pid_t pid, const char *program, bool is_first,
                   int error)
{
    char *reason =
        must_format("a process is not recorded, for want of shared memory: %s", strerror(-error));
    if (is_first)
        session_write_empty(&recorder->run, reason, EXIT_STATUS_UNKNOWN);
    else
        run_miss_process(&recorder->run, pid, program, reason);
    free(reason);
}

static bool admit(void *context, pid_t pid, const struct hello *hello, int connection)
{
    struct recorder *recorder = context;
    bool has_earlier = end_process(recorder, pid, SESSION_REPLACED, EXIT_STATUS_UNKNOWN);
    take_reported_status(recorder, pid); /* that would be of an earlier process */
    int error = recorder->spare ? 0 : session_create(&recorder->run, &recorder->spare);
    bool is_first = pid == recorder->job->program && !recorder->first_has_trace;
    recorder->first_has_trace |= is_first;
    if (error) {
        reject(recorder, pid, hello->executable, is_first, error);
        return false;
    }
    GROW(recorder->clients, recorder->client_capacity, recorder->client_count + 1);
    struct client *client = &recorder->clients[recorder->client_count++];
    *client = (struct client){.pid = pid, .session = recorder->spare, .watch = -1};
    recorder->running++;
    if (recorder->job->joined_pids[1] >= 0 &&
        write(recorder->job->joined_pids[1], &pid, sizeof pid) < 0)
        notice("memgc's library may stay in the way of a child's calls");
    /* The process is waiting for its welcome, so the pid is still its own. */
    start_watching(recorder, client);

    struct session_start start = {
        .pid = pid,
        .executable = hello->executable,
        .connection = connection,
        .is_first = is_first,
        .is_held = has_earlier,
    };
    session_start(client->session, &start);
    if (session_create(&recorder->run, &recorder->spare) != 0)
        recorder->spare = NULL;
    return true;
}

static bool has_supervisor(const struct recorder *recorder)
{
    return recorder->descriptors[WATCH_CONTROL] >= 0;
}

/* Returns whether the process is still there. */
static bool check_client(struct recorder *recorder, struct client *client)
{
    int status;
    if (!exits_check(client->pid, client->watch, &status))
        return true;
    pending_close_process(&recorder->pending, client->pid);
    bool is_program = client->pid == recorder->job->program;
    if (status == EXIT_STATUS_UNKNOWN)
        status =
            is_program ? recorder->program_status : take_reported_status(recorder, client->pid);
    bool may_be_reported = is_program ? has_supervisor(recorder) : client->misses++ < MOST_MISSES;
    if (status == EXIT_STATUS_UNKNOWN && may_be_reported && !recorder->program_ended)
        stop_watching(recorder, client);
    else
        end_client(recorder, client, SESSION_EXITED, status);
    return false;
}

static void sweep(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->client_count; i++) {
        struct client *client = &recorder->clients[i];
        if (!client->ended && check_client(recorder, client))
            start_watching(recorder, client);
    }
    recorder->sweep_due_ns = monotonic_ns() + SWEEP_NS + recorder->running * SWEEP_NS_PER_PROCESS;
}

static void reap_sessions(struct recorder *recorder)
{
    eventfd_t count;
    eventfd_read(recorder->descriptors[WATCH_FINISHED], &count);
    size_t kept = 0;
    for (size_t i = 0; i < recorder->client_count; i++) {
        struct client *client = &recorder->clients[i];
        if (!session_reap(client->session, &recorder->totals)) {
            recorder->clients[kept++] = *client;
            continue;
        }
        mark_ended(recorder, client);
        size_t next = i + 1;
        while (next < recorder->client_count && recorder->clients[next].pid != client->pid)
            next++;
        if (next < recorder->client_count)
            session_release(recorder->clients[next].session);
    }
    recorder->client_count = kept;
}

/* If the program has not joined, says why, and puts that in a trace. One that is still running may
 * just be slow, so it is reported only if its file shows that it cannot load the library. */
static void explain_missing_program(struct recorder *recorder, bool has_ended)
{
    if (recorder->first_has_trace || !recorder->job->command)
        return;
    char *reason = preload_explain_absence(recorder->job->command[0], has_ended);
    if (reason) {
        recorder->first_has_trace = true;
        session_write_empty(&recorder->run, reason, recorder->program_status);
    }
    free(reason);
}

static void summarise(const struct recorder *recorder)
{
    const struct job *job = recorder->job;
    const char *output = job->folder ? job->folder : job->output;
    const struct session_totals *totals = &recorder->totals;
    size_t running = recorder->running;
    if (totals->traces == 1 && running == 0)
        cli_note("wrote %s (%s); read it with: memgc report %s", job->output,
                 human_bytes(totals->bytes).text, output);
    else if (totals->traces > 0)
        cli_note("wrote %zu %s (%s); read them with: memgc report %s", totals->traces,
                 totals->traces == 1 ? "trace" : "traces", human_bytes(totals->bytes).text, output);
    if (running > 0)
        cli_note("process %d goes on recording the %zu that %s still running", getpid(), running,
                 running == 1 ? "is" : "are");
}

static void close_control(struct recorder *recorder)
{
    close(recorder->descriptors[WATCH_CONTROL]);
    recorder->descriptors[WATCH_CONTROL] = -1;
}

static const char *explain_no_samples(const struct job *job)
{
    if (!job->command)
        return "no allocation was sampled: the process was idle, or nearly; record it while it "
               "works, or with --children if others work for it";
    return job->rate < 1 ? "no allocation was sampled: the program asks malloc for little; to see "
                           "that little, raise --rate, as far as 1 for every block"
                         : "no allocation was seen: the program does not call malloc";
}

static void release_supervisor(struct recorder *recorder)
{
    explain_missing_program(recorder, true);
    if (recorder->totals.blocks == 0 && recorder->client_count == 0 && !notice_was_given())
        notice(explain_no_samples(recorder->job));
    if (recorder->job->summarise)
        summarise(recorder);
    /* Replace standard error by /dev/null: its reader may be waiting for the end of the pipe. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    send(recorder->descriptors[WATCH_CONTROL], "", 1, MSG_NOSIGNAL);
    close_control(recorder);
}

/* Ends every trace. The processes go on. */
static void stop_recording(struct recorder *recorder)
{
    if (recorder->pending.listener < 0)
        return;
    pending_close(&recorder->pending);
    if (recorder->job->joined_pids[1] >= 0)
        close(recorder->job->joined_pids[1]);
    for (size_t i = 0; i < recorder->client_count; i++)
        end_client(recorder, &recorder->clients[i], SESSION_STOPPED, EXIT_STATUS_UNKNOWN);
}

void recorder_tell_of_unrecorded(int control, pid_t pid, const char *program, const char *reason)
{
    struct unrecorded_report report = {.mark = UNRECORDED_MARK, .pid = pid};
    snprintf(report.program, sizeof report.program, "%s", program);
    snprintf(report.reason, sizeof report.reason, "%s", reason);
    send(control, &report, sizeof report, MSG_NOSIGNAL);
}

/* Returns false if something else is next on the control socket. */
static bool read_unrecorded_report(struct recorder *recorder)
{
    int control = recorder->descriptors[WATCH_CONTROL];
    struct unrecorded_report report;
    if (recv(control, &report.mark, sizeof report.mark, MSG_PEEK) != sizeof report.mark ||
        report.mark != UNRECORDED_MARK ||
        recv(control, &report, sizeof report, MSG_WAITALL) != sizeof report)
        return false;
    for (size_t i = 0; i < recorder->client_count; i++)
        if (recorder->clients[i].pid == report.pid)
            return true;
    run_miss_process(&recorder->run, report.pid, report.program, report.reason);
    return true;
}

static void read_control(struct recorder *recorder)
{
    int status;
    if (read_unrecorded_report(recorder))
        return;
    if (!recorder->job->command) {
        recorder->program_ended = true;
        sweep(recorder);
        stop_recording(recorder);
    }
    if (read(recorder->descriptors[WATCH_CONTROL], &status, sizeof status) == sizeof status) {
        recorder->program_ended = true;
        recorder->program_status = status;
        sweep(recorder);
        return;
    }
    close_control(recorder);
    if (!recorder->program_ended)
        notice("memgc record has been killed; what is left of the program is still recorded");
}

/* SIGTERM is ignored while there is a supervisor. It was probably sent to every process, as at
 * shutdown, and the program's last moments should be recorded. */
static void read_signal(struct recorder *recorder)
{
    struct signalfd_siginfo info;
    if (read(recorder->descriptors[WATCH_SIGNALS], &info, sizeof info) < 0 ||
        has_supervisor(recorder))
        return;
    stop_recording(recorder);
}

/* Waits for something to happen, and sees to it. Returns false if nothing did. */
static bool serve(struct recorder *recorder)
{
    struct pollfd watches[FIXED_WATCHES + PENDING_WATCHES + MOST_WATCHED];
    struct pollfd *pending_watches = watches + FIXED_WATCHES,
                  *exits = pending_watches + PENDING_WATCHES;
    struct client *watched[MOST_WATCHED];
    size_t count = 0;
    for (size_t i = 0; i < FIXED_WATCHES; i++)
        watches[i] = (struct pollfd){recorder->descriptors[i], POLLIN, 0};
    for (size_t i = 0; i < recorder->client_count; i++) {
        if (recorder->clients[i].watch >= 0) {
            watched[count] = &recorder->clients[i];
            exits[count++] = (struct pollfd){recorder->clients[i].watch, POLLIN, 0};
        }
    }
    int timeout_ms = pending_prepare(&recorder->pending, pending_watches);
    bool needs_sweeps = recorder->running > recorder->watched;
    bool ends_soon =
        recorder->stop_ns && recorder->stop_ns < monotonic_ns() + GRACE_MS * UINT64_C(1000000);
    bool is_idle = !needs_sweeps && !ends_soon && timeout_ms < 0;
    timeout_ms = is_idle ? GRACE_MS : SWEEP_NS / 1000000;
    bool eventful = poll(watches, exits + count - watches, timeout_ms) != 0;

    /* Ends come first: an admission may move the clients, and may be of a pid that is used again.
     */
    for (size_t i = 0; i < count; i++)
        if (exits[i].revents)
            check_client(recorder, watched[i]);
    if (needs_sweeps && monotonic_ns() >= recorder->sweep_due_ns)
        sweep(recorder);
    pending_serve(&recorder->pending, pending_watches);
    if (watches[WATCH_FINISHED].revents)
        reap_sessions(recorder);
    if (watches[WATCH_CONTROL].revents)
        read_control(recorder);
    if (watches[WATCH_SIGNALS].revents)
        read_signal(recorder);
    if (recorder->stop_ns && monotonic_ns() >= recorder->stop_ns) {
        recorder->stop_ns = 0;
        stop_recording(recorder);
    }
    return eventful || !is_idle;
}

/* Returns the limit. */
static rlim_t raise_descriptor_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_max;
}

void recorder_run(struct job *job, int listener, int control)
{
    enum { OTHER_DESCRIPTORS = 28 };
    rlim_t descriptors = raise_descriptor_limit();
    /* Sessions are large and mostly untouched. calloc() need not clear what it takes from mmap().
     */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    frame_names_start(job->debuginfod);
    struct recorder recorder = {
        .job = job,
        .pending = {job, listener, admit, lose_process, .context = &recorder},
        .most_watched = MIN(MOST_WATCHED, descriptors - MIN(descriptors, OTHER_DESCRIPTORS)),
        .program_status = EXIT_STATUS_UNKNOWN,
    };
    int error = run_start(&recorder.run, job);
    if (error || (error = workers_start()))
        cli_fatal("the recorder cannot start: %s", strerror(-error));
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    recorder.descriptors[WATCH_CONTROL] = control;
    if (job->command && job->duration_ns)
        recorder.stop_ns = monotonic_ns() + MIN(job->duration_ns, INT64_MAX);
    recorder.descriptors[WATCH_SIGNALS] = signalfd(-1, &terminate, SFD_CLOEXEC);
    recorder.descriptors[WATCH_FINISHED] = recorder.run.finished;

    while (has_supervisor(&recorder)) {
        if (!serve(&recorder))
            explain_missing_program(&recorder, false);
        if (recorder.program_ended && has_supervisor(&recorder) &&
            recorder.client_count == recorder.running)
            release_supervisor(&recorder);
    }
    while (recorder.pending.listener >= 0 && (serve(&recorder) || recorder.client_count > 0))
        ;
    while (recorder.client_count > 0)
        serve(&recorder);
    explain_missing_program(&recorder, true);
    run_clear(&recorder.run);
    free(recorder.clients);
}
