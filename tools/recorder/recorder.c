/* The recorder's main thread: it admits processes, and sees them end. */
#include "tools/recorder/job.h"

#include "tools/recorder/notices.h"
#include "tools/recorder/session.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A daemon's parent may exit before its child has connected, so the recorder stays this long
     * after the last process that it knows. The first gets as long before it is missed. */
    GRACE_MS = 2000,
    /* How often processes are looked for, on a kernel that has no pidfd. */
    FALLBACK_POLL_MS = 20,
};

enum { WATCH_LISTENER, WATCH_LINE, WATCH_SIGNALS, WATCH_FINISHED, FIXED_WATCHES };

struct client {
    pid_t pid;
    struct session *session; /* NULL until it has said hello */
    int watched;             /* its connection until then, and after that its pidfd or -1 */
    bool ended;
};

struct recorder {
    struct job *job;
    int descriptors[FIXED_WATCHES];
    struct client *clients;
    size_t client_count, client_capacity;

    bool first_is_settled; /* FILE has been given a trace, be it an empty one */
    bool program_ended;
    struct session_totals totals;
    struct archive archive;
};

static void remove_client(struct recorder *recorder, struct client *client)
{
    if (client->watched >= 0)
        close(client->watched);
    *client = recorder->clients[--recorder->client_count];
}

static void end_client(struct client *client, enum session_end reason)
{
    if (!client->session || client->ended)
        return;
    client->ended = true;
    session_end(client->session, reason);
}

static void accept_client(struct recorder *recorder)
{
    int connection =
        accept4(recorder->descriptors[WATCH_LISTENER], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0) {
        if (connection >= 0)
            close(connection);
        poll(NULL, 0, FALLBACK_POLL_MS); /* for descriptors to become free */
        return;
    }
    recorder->clients = must_grow(recorder->clients, &recorder->client_capacity,
                                  recorder->client_count + 1, sizeof *recorder->clients);
    recorder->clients[recorder->client_count++] =
        (struct client){.pid = peer.pid, .watched = connection};
}

static bool read_hello(const struct job *job, int connection, struct hello *hello)
{
    ssize_t bytes = recv(connection, hello, sizeof *hello, 0);
    if (bytes < (ssize_t)offsetof(struct hello, executable) ||
        memcmp(hello->secret, job->invitation.hello_secret, sizeof hello->secret) != 0)
        return false;
    if (bytes != sizeof *hello || hello->version != HANDSHAKE_VERSION) {
        notice("a process is not recorded: it has loaded the library of another release of memgc");
        return false;
    }
    hello->executable[sizeof hello->executable - 1] = '\0';
    return true;
}

static int open_file(struct recorder *recorder, pid_t pid, struct output_file *file)
{
    struct job *job = recorder->job;
    if (pid != job->program || recorder->first_is_settled)
        return memgc_file_open_sibling(file, &job->file, pid);
    recorder->first_is_settled = true;
    *file = job->file;
    return 0;
}

static void admit(struct recorder *recorder, struct client *client)
{
    struct hello hello;
    if (!read_hello(recorder->job, client->watched, &hello)) {
        remove_client(recorder, client);
        return;
    }
    for (size_t i = 0; i < recorder->client_count; i++)
        if (recorder->clients[i].pid == client->pid)
            end_client(&recorder->clients[i], SESSION_REPLACED);

    /* The process is waiting for its welcome, so the pid is still its own. */
    int pidfd = syscall(SYS_pidfd_open, client->pid, 0);
    struct session_start start = {
        .job = recorder->job,
        .pid = client->pid,
        .executable = hello.executable,
        .connection = client->watched,
        .finished = recorder->descriptors[WATCH_FINISHED],
    };
    int error = open_file(recorder, client->pid, &start.file);
    if (error) {
        notice_failure(error, "a process is not recorded");
        close(client->watched);
    } else {
        client->session = session_start(&start);
    }
    client->watched = pidfd;
    if (!client->session)
        remove_client(recorder, client);
}

static void reap_sessions(struct recorder *recorder)
{
    eventfd_t count;
    eventfd_read(recorder->descriptors[WATCH_FINISHED], &count);
    for (size_t i = recorder->client_count; i-- > 0;) {
        struct client *client = &recorder->clients[i];
        if (client->session && session_reap(client->session, &recorder->totals, &recorder->archive))
            remove_client(recorder, client);
    }
}

static size_t count_sessions(const struct recorder *recorder, bool ended)
{
    size_t count = 0;
    for (size_t i = 0; i < recorder->client_count; i++)
        count += recorder->clients[i].session && recorder->clients[i].ended == ended;
    return count;
}

static bool has_sessions(const struct recorder *recorder)
{
    return count_sessions(recorder, false) + count_sessions(recorder, true) > 0;
}

/* If the program has not come, says why, and puts that in a trace. Until it has ended, it may just
 * be slow, unless something is seen to be in the way. */
static void settle_first(struct recorder *recorder, bool has_ended)
{
    if (recorder->first_is_settled)
        return;
    char *reason = obstacles_explain(recorder->job->command[0], has_ended);
    if (reason) {
        recorder->first_is_settled = true;
        session_write_empty(recorder->job, reason);
    }
    free(reason);
}

static void summarise(const struct recorder *recorder)
{
    const char *output = recorder->job->output;
    const struct session_totals *totals = &recorder->totals;
    size_t running = count_sessions(recorder, false);
    if (totals->traces == 1 && running == 0)
        cli_note("wrote %s (%s); read it with: memgc report %s", output,
                 human_bytes(totals->bytes).text, output);
    else if (totals->traces > 0)
        cli_note("wrote %zu %s (%s); read them with: memgc report %s*", totals->traces,
                 totals->traces == 1 ? "trace" : "traces", human_bytes(totals->bytes).text, output);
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
    if (recorder->totals.blocks == 0 && !has_sessions(recorder) && !notice_was_given())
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

static void hear_supervisor(struct recorder *recorder)
{
    char byte;
    if (read(recorder->descriptors[WATCH_LINE], &byte, 1) == 1) {
        recorder->program_ended = true;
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
        recorder->descriptors[WATCH_LINE] >= 0)
        return;
    close(recorder->descriptors[WATCH_LISTENER]);
    recorder->descriptors[WATCH_LISTENER] = -1;
    for (size_t i = recorder->client_count; i-- > 0;)
        if (recorder->clients[i].session)
            end_client(&recorder->clients[i], SESSION_DISMISSED);
        else
            remove_client(recorder, &recorder->clients[i]);
}

/* Waits for something to happen, and sees to it. Returns false if nothing did. */
static bool serve(struct recorder *recorder, int timeout_ms)
{
    size_t count = recorder->client_count;
    struct pollfd *watches = must_alloc(FIXED_WATCHES + count, sizeof *watches);
    struct pollfd *client_watches = watches + FIXED_WATCHES;
    for (size_t i = 0; i < FIXED_WATCHES; i++)
        watches[i] = (struct pollfd){.fd = recorder->descriptors[i], .events = POLLIN};
    for (size_t i = 0; i < count; i++) {
        const struct client *client = &recorder->clients[i];
        client_watches[i] =
            (struct pollfd){.fd = client->ended ? -1 : client->watched, .events = POLLIN};
        if (client->watched < 0 && timeout_ms != 0)
            timeout_ms = FALLBACK_POLL_MS;
    }
    bool eventful = poll(watches, FIXED_WATCHES + count, timeout_ms) != 0;

    /* Backwards, since a removal moves the last client. */
    for (size_t i = count; i-- > 0;) {
        struct client *client = &recorder->clients[i];
        if (client_watches[i].revents && !client->session)
            admit(recorder, client);
        else if (client_watches[i].revents ||
                 (client->watched < 0 && kill(client->pid, 0) != 0 && errno == ESRCH))
            end_client(client, SESSION_EXITED);
    }
    if (watches[WATCH_LISTENER].revents)
        accept_client(recorder);
    if (watches[WATCH_FINISHED].revents)
        reap_sessions(recorder);
    if (watches[WATCH_LINE].revents)
        hear_supervisor(recorder);
    if (watches[WATCH_SIGNALS].revents)
        hear_signal(recorder);
    free(watches);
    return eventful;
}

static void raise_descriptor_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

void recorder_run(struct job *job, int listener, int line)
{
    raise_descriptor_limit();
    names_start(job->debuginfod);
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    struct recorder recorder = {
        .job = job,
        .archive.max_bytes = job->max_bytes,
        .descriptors = {[WATCH_LISTENER] = listener,
                        [WATCH_LINE] = line,
                        [WATCH_SIGNALS] = signalfd(-1, &terminate, SFD_CLOEXEC),
                        [WATCH_FINISHED] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
    };
    if (recorder.descriptors[WATCH_FINISHED] < 0)
        cli_fatal("the recorder cannot start: %m");

    while (recorder.descriptors[WATCH_LINE] >= 0) {
        if (!serve(&recorder, GRACE_MS))
            settle_first(&recorder, false);
        if (recorder.program_ended && recorder.descriptors[WATCH_LINE] >= 0) {
            serve(&recorder, 0); /* for the ends that came while we looked at the line */
            if (count_sessions(&recorder, true) == 0)
                release_supervisor(&recorder);
        }
    }
    while (recorder.descriptors[WATCH_LISTENER] >= 0 &&
           (serve(&recorder, GRACE_MS) || has_sessions(&recorder)))
        ;
    while (has_sessions(&recorder))
        serve(&recorder, GRACE_MS);
    settle_first(&recorder, true);
    archive_free(&recorder.archive);
    free(recorder.clients);
}
