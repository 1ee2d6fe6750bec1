/* The recorder's main thread: it admits processes, and sees them end. It never encodes, so a
 * process that is joining does not wait for another's trace. */
#include "tools/recorder/job.h"

#include "tools/recorder/crew.h"
#include "tools/recorder/exits.h"
#include "tools/recorder/lobby.h"
#include "tools/recorder/notices.h"
#include "tools/recorder/session.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/units.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* A daemon's parent may exit before its child has connected, so the recorder stays this long
     * after the last process that it knows. The first gets as long before it is missed. */
    GRACE_MS = 2000,
    /* So many processes are watched by a descriptor. The rest are looked for in sweeps, which come
     * the less often the more there are. */
    MOST_WATCHED = 16,
    SWEEP_NS = 10000000,
    SWEEP_NS_PER_PROCESS = 200000,
    /* A parent reports a moment after its child has gone, so it is given this many sweeps. */
    MOST_MISSES = 3,
};

enum { WATCH_LINE, WATCH_SIGNALS, WATCH_FINISHED, FIXED_WATCHES };

struct client {
    pid_t pid;
    struct session *session;
    int watch;       /* from exits_watch(), or -1 */
    unsigned misses; /* how often it was found gone, with no word of how */
    bool ended;
};

struct recorder {
    struct job *job;
    struct run run;
    struct lobby lobby;
    int descriptors[FIXED_WATCHES];
    struct session *spare; /* for the next process; may be NULL */

    struct client *clients; /* the oldest first */
    size_t client_count, client_capacity;
    size_t running, watched, most_watched; /* counts of those */
    uint64_t sweep_due_ns;
    uint64_t dismissal_ns; /* when a command's --duration is over, or 0 */

    bool first_is_settled; /* FILE has been given a trace, be it an empty one */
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

static void lose(void *context, int error)
{
    struct recorder *recorder = context;
    run_lose_process(&recorder->run, error, "a process is not recorded");
}

static void turn_away(struct recorder *recorder, bool is_first, int error)
{
    char *reason =
        must_format("a process is not recorded, for want of shared memory: %s", strerror(-error));
    if (is_first) {
        session_write_empty(&recorder->run, reason, EXIT_STATUS_UNKNOWN);
    } else {
        recorder->run.unrecorded++;
        notice(reason);
    }
    free(reason);
}

static bool admit(void *context, pid_t pid, const struct hello *hello, int connection)
{
    struct recorder *recorder = context;
    bool has_earlier = end_process(recorder, pid, SESSION_REPLACED, EXIT_STATUS_UNKNOWN);
    take_reported_status(recorder, pid); /* that would be of an earlier process */
    int error = recorder->spare ? 0 : session_create(&recorder->run, &recorder->spare);
    bool is_first = pid == recorder->job->program && !recorder->first_is_settled;
    recorder->first_is_settled |= is_first;
    if (error) {
        turn_away(recorder, is_first, error);
        return false;
    }
    recorder->clients = must_grow(recorder->clients, &recorder->client_capacity,
                                  recorder->client_count + 1, sizeof *recorder->clients);
    struct client *client = &recorder->clients[recorder->client_count++];
    *client = (struct client){.pid = pid, .session = recorder->spare, .watch = -1};
    recorder->running++;
    if (recorder->job->roll[1] >= 0 && write(recorder->job->roll[1], &pid, sizeof pid) < 0)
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
    return recorder->descriptors[WATCH_LINE] >= 0;
}

/* Returns whether the process is still there. */
static bool check_client(struct recorder *recorder, struct client *client)
{
    int status;
    if (!exits_check(client->pid, client->watch, &status))
        return true;
    lobby_see_off(&recorder->lobby, client->pid);
    bool is_program = client->pid == recorder->job->program;
    if (status == EXIT_STATUS_UNKNOWN)
        status =
            is_program ? recorder->program_status : take_reported_status(recorder, client->pid);
    bool may_hear = is_program ? has_supervisor(recorder) : client->misses++ < MOST_MISSES;
    if (status == EXIT_STATUS_UNKNOWN && may_hear && !recorder->program_ended)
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

/* If the program has not come, says why, and puts that in a trace. Until it has ended, it may just
 * be slow, unless something is seen to be in the way. */
static void settle_first(struct recorder *recorder, bool has_ended)
{
    if (recorder->first_is_settled || !recorder->job->command)
        return;
    char *reason = obstacles_explain(recorder->job->command[0], has_ended);
    if (reason) {
        recorder->first_is_settled = true;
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
        cli_note("wrote %zu %s (%s); read them with: memgc report %s%s", totals->traces,
                 totals->traces == 1 ? "trace" : "traces", human_bytes(totals->bytes).text, output,
                 job->folder ? "" : "*");
    if (running > 0)
        cli_note("process %d goes on recording the %zu that %s still running", getpid(), running,
                 running == 1 ? "is" : "are");
}

static void close_line(struct recorder *recorder)
{
    close(recorder->descriptors[WATCH_LINE]);
    recorder->descriptors[WATCH_LINE] = -1;
}

static void release_supervisor(struct recorder *recorder)
{
    settle_first(recorder, true);
    if (recorder->totals.blocks == 0 && recorder->client_count == 0 && !notice_was_given())
        notice(recorder->job->rate < 1
                   ? "no allocation was sampled: the program allocates little, so raise --rate, or "
                     "it takes its memory from the system and not from malloc"
                   : "no allocation was seen: the program does not call malloc");
    if (recorder->job->summarise)
        summarise(recorder);
    /* Whoever reads our messages may be waiting for their end, or may have moved on. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    send(recorder->descriptors[WATCH_LINE], "", 1, MSG_NOSIGNAL);
    close_line(recorder);
}

/* Ends every trace. The processes go on. */
static void dismiss_all(struct recorder *recorder)
{
    if (recorder->lobby.listener < 0)
        return;
    lobby_close(&recorder->lobby);
    if (recorder->job->roll[1] >= 0)
        close(recorder->job->roll[1]);
    for (size_t i = 0; i < recorder->client_count; i++)
        end_client(recorder, &recorder->clients[i], SESSION_DISMISSED, EXIT_STATUS_UNKNOWN);
}

static void hear_supervisor(struct recorder *recorder)
{
    int status;
    if (!recorder->job->command) {
        recorder->program_ended = true;
        sweep(recorder);
        dismiss_all(recorder);
    }
    if (read(recorder->descriptors[WATCH_LINE], &status, sizeof status) == sizeof status) {
        recorder->program_ended = true;
        recorder->program_status = status;
        sweep(recorder);
        return;
    }
    close_line(recorder);
    if (!recorder->program_ended)
        notice("memgc record has been killed; what is left of the program is still recorded");
}

/* While there is a supervisor, a signal for everybody is about to end the program, and its last
 * moments should be recorded. */
static void hear_signal(struct recorder *recorder)
{
    struct signalfd_siginfo info;
    if (read(recorder->descriptors[WATCH_SIGNALS], &info, sizeof info) < 0 ||
        has_supervisor(recorder))
        return;
    dismiss_all(recorder);
}

/* Waits for something to happen, and sees to it. Returns false if nothing did. */
static bool serve(struct recorder *recorder)
{
    struct pollfd watches[FIXED_WATCHES + LOBBY_WATCHES + MOST_WATCHED];
    struct pollfd *lobby_watches = watches + FIXED_WATCHES, *exits = lobby_watches + LOBBY_WATCHES;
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
    int timeout_ms = lobby_prepare(&recorder->lobby, lobby_watches);
    bool needs_sweeps = recorder->running > recorder->watched;
    bool ends_soon = recorder->dismissal_ns &&
                     recorder->dismissal_ns < monotonic_ns() + GRACE_MS * UINT64_C(1000000);
    bool patient = !needs_sweeps && !ends_soon && timeout_ms < 0;
    timeout_ms = patient ? GRACE_MS : SWEEP_NS / 1000000;
    bool eventful = poll(watches, exits + count - watches, timeout_ms) != 0;

    /* Ends come first: an admission may move the clients, and may be of a pid that is used again.
     */
    for (size_t i = 0; i < count; i++)
        if (exits[i].revents)
            check_client(recorder, watched[i]);
    if (needs_sweeps && monotonic_ns() >= recorder->sweep_due_ns)
        sweep(recorder);
    lobby_serve(&recorder->lobby, lobby_watches);
    if (watches[WATCH_FINISHED].revents)
        reap_sessions(recorder);
    if (watches[WATCH_LINE].revents)
        hear_supervisor(recorder);
    if (watches[WATCH_SIGNALS].revents)
        hear_signal(recorder);
    if (recorder->dismissal_ns && monotonic_ns() >= recorder->dismissal_ns) {
        recorder->dismissal_ns = 0;
        dismiss_all(recorder);
    }
    return eventful || !patient;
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

void recorder_run(struct job *job, int listener, int line)
{
    enum { OTHER_DESCRIPTORS = 28 };
    rlim_t descriptors = raise_descriptor_limit();
    /* A session and its writer are large and mostly untouched. From the heap they would be cleared.
     */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    names_start(job->debuginfod);
    struct recorder recorder = {
        .job = job,
        .lobby = {job, listener, admit, lose, .context = &recorder},
        .most_watched = MIN(MOST_WATCHED, descriptors - MIN(descriptors, OTHER_DESCRIPTORS)),
        .program_status = EXIT_STATUS_UNKNOWN,
    };
    int error = run_start(&recorder.run, job);
    if (error || (error = crew_start()))
        cli_fatal("the recorder cannot start: %s", strerror(-error));
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    recorder.descriptors[WATCH_LINE] = line;
    if (job->command && job->duration_ns)
        recorder.dismissal_ns = monotonic_ns() + MIN(job->duration_ns, INT64_MAX);
    recorder.descriptors[WATCH_SIGNALS] = signalfd(-1, &terminate, SFD_CLOEXEC);
    recorder.descriptors[WATCH_FINISHED] = recorder.run.finished;

    while (has_supervisor(&recorder)) {
        if (!serve(&recorder))
            settle_first(&recorder, false);
        if (recorder.program_ended && has_supervisor(&recorder) &&
            recorder.client_count == recorder.running)
            release_supervisor(&recorder);
    }
    while (recorder.lobby.listener >= 0 && (serve(&recorder) || recorder.client_count > 0))
        ;
    while (recorder.client_count > 0)
        serve(&recorder);
    settle_first(&recorder, true);
    run_clear(&recorder.run);
    free(recorder.clients);
}
