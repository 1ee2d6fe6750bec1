#include "tools/recorder/session.h"

#include "tools/recorder/flight/flight.h"
#include "tools/recorder/frame_names.h"
#include "tools/recorder/heap_watch.h"
#include "tools/recorder/missed_programs.h"
#include "tools/recorder/notices.h"
#include "tools/recorder/pages/rss_readings.h"
#include "tools/recorder/shared_channel.h"
#include "tools/recorder/snapshots.h"
#include "tools/recorder/workers.h"
#include "tools/support/memory.h"
#include "tools/target/exits.h"
#include "tools/target/proc.h"
#include "trace/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process other than the first gets no turn up to this age, unless it ends or its pool fills. */
#define QUIET_NS UINT64_C(50000000)
/* And it is first measured at this age, unless it asks. */
#define FIRST_TICK_NS UINT64_C(10000000)

struct session {
    struct task task; /* first, so that each pointer converts to the other */
    struct run_state *run;
    struct session_start start;
    int memory; /* the channel's descriptor, until it is sent */
    struct rss_readings *rss;
    struct heap_watch heaps;

    _Atomic enum session_end end; /* 0 until then */
    uint64_t end_ns;              /* these two are set before `end` is */
    int status;
    atomic_bool tick_is_due;
    atomic_bool finished;

    /* What /proc says that the process runs: at first, and when the watcher last looked. */
    char *first_image, *image;

    /* Only the worker that is running the task touches the rest. */
    bool has_file;
    struct run_losses losses;
    struct lock_holder locks;
    struct flight *flight; /* NULL without --max-size */
    struct snapshots snapshots;
    struct recording recording;
};

static void lose(struct session *session, int error)
{
    run_lose_process(session->run, session->start.pid, session->start.executable, error);
}

static void send_welcome(struct session *session)
{
    const struct job *job = session->run->job;
    struct welcome welcome;
    memset(&welcome, 0, sizeof welcome); /* its padding too */
    memcpy(welcome.secret, job->invitation.welcome_secret, sizeof welcome.secret);
    welcome.rate = job->rate;
    welcome.cpu_period_ns = job->cpu_period_ns;
    welcome.now_ns = monotonic_ns();
    welcome.supervisor =
        session->start.pid == job->program && !job->duration_ns ? job->supervisor : 0;

    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr header = {
        .msg_iov = &(struct iovec){&welcome, sizeof welcome},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &session->memory, sizeof(int));
    if (sendmsg(session->start.connection, &header, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        lose(session, -errno);
    close(session->memory);
}

/* Leaves *image as it is once the process has ended. */
static void read_image(pid_t pid, char **image)
{
    char *path = proc_link(pid, "exe");
    if (!path)
        return;
    char *suffix = strstr(path, " (deleted)");
    if (suffix)
        *suffix = '\0';
    free(*image);
    *image = path;
}

static uint64_t measure(struct task *task)
{
    struct session *session = (struct session *)task;
    if (!session->end)
        rss_readings_take(session->rss);
    if (!session->end && !task->channel->meter_bell)
        read_image(session->start.pid, &session->image);
    /* A process that rings is waiting to exit, and a build may have thousands of those. */
    if (!session->end && (session->start.is_first || !task->channel->meter_bell))
        heap_watch_look(&session->heaps, session->start.pid);
    session->tick_is_due = true;
    return memgc_recording_next_tick_ns(&session->recording);
}

static void encode(void *context, unsigned lane, struct pool_header *header)
{
    struct session *session = context;
    if (header->bytes >= sizeof(struct message))
        rss_readings_write(session->rss, ((struct message *)header)->time_ns);
    snapshots_before_message(&session->snapshots, header);
    memgc_encoder_consume(&session->recording.encoder, lane, header);
    if (session->flight)
        flight_keep_pace(session->flight);
}

static void begin_trace(struct recording *recording, const struct run_state *run)
{
    recording->encoder.show_notice = notice;
    memgc_recording_begin(recording);
    memgc_encoder_fact(&recording->encoder, 0, FACT_RUN, run->number, NULL);
    if (!run->job->command)
        memgc_encoder_fact(&recording->encoder, 0, FACT_ATTACHED, 1, NULL);
    if (run->job->paths)
        memgc_encoder_fact(&recording->encoder, 0, FACT_PATHS_AT_EXIT, 1, NULL);
    if (recording->encoder.places.context)
        memgc_encoder_fact(&recording->encoder, 0, FACT_USER,
                           frame_names_user(&recording->encoder.places), NULL);
}

static bool open_trace(struct session *session)
{
    const struct job *job = session->run->job;
    struct recording *recording = &session->recording;
    if (session->start.is_first) {
        recording->file = job->file;
    } else {
        int error = memgc_file_open_sibling(&recording->file, &job->file, session->start.pid);
        if (error) {
            lose(session, error);
            return false;
        }
    }
    begin_trace(recording, session->run);
    if (job->max_bytes)
        session->flight = flight_create(recording, &session->locks, job->max_bytes);
    session->snapshots.flight = session->flight;
    return session->has_file = true;
}

static void collect_missed_programs(struct session *session)
{
    missed_programs_collect(session->run, session->task.channel, session->start.executable);
}

/* The process's next image, if it had one, has not joined. */
static void check_for_exec(struct session *session, enum session_end end)
{
    pid_t pid = session->start.pid;
    if (end == SESSION_EXITED)
        missed_programs_check_exec(session->run, session->task.channel, pid);
    /* A bare system call leaves no note. */
    if (session->first_image && session->image && strcmp(session->image, session->first_image) != 0)
        missed_programs_add(session->run, pid, session->image);
}

static void write_ending(struct encoder *encoder, uint64_t time_ns, int status)
{
    if (status == EXIT_STATUS_UNKNOWN)
        memgc_encoder_fact(encoder, time_ns, FACT_ENDED, 0, NULL);
    else if (WIFSIGNALED(status))
        memgc_encoder_fact(encoder, time_ns, FACT_SIGNAL, WTERMSIG(status), NULL);
    else
        memgc_encoder_fact(encoder, time_ns, FACT_EXIT, WEXITSTATUS(status), NULL);
}

static void finish(struct recording *recording, uint64_t end_ns)
{
    int error = memgc_recording_finish(recording, end_ns);
    if (error) {
        char *what = must_format("%s is cut short", recording->file.path);
        notice_failure(error, what);
        free(what);
    }
}

static void close_trace(struct session *session, enum session_end end)
{
    struct recording *recording = &session->recording;
    struct encoder *encoder = &recording->encoder;
    uint64_t end_ns = end ? session->end_ns : monotonic_ns();
    heap_watch_finish(&session->heaps, session->first_image);
    heap_watch_write(&session->heaps, encoder);
    rss_readings_write(session->rss, UINT64_MAX);
    snapshots_stop(&session->snapshots, end == SESSION_EXITED);
    flight_destroy(session->flight);
    collect_missed_programs(session);
    if (end && end != SESSION_REPLACED)
        check_for_exec(session, end);
    if (end == SESSION_EXITED)
        write_ending(encoder, end_ns, session->status);
    else if (end == SESSION_REPLACED)
        memgc_encoder_fact(encoder, end_ns, FACT_EXEC, 0, NULL);

    if (!session->start.is_first && recording->file.bytes == 0) {
        unlink(recording->file.path);
        lose(session, memgc_recording_error(recording) ?: -EIO);
    } else if (!session->start.is_first && session->flight) {
        /* The command's last image is never removed: it is the one that tells how the run ended. */
        memgc_recording_flush(recording);
        run_make_room(session->run, &recording->file,
                      session->start.pid == session->run->job->program && end != SESSION_REPLACED);
    }
    run_write_losses(session->run, encoder, &session->losses);
    finish(recording, end_ns);
    lock_holder_release(&session->locks);
}

static enum turn_outcome finish_session(struct session *session, enum session_end end)
{
    workers_unwatch(&session->task);
    if (session->has_file)
        close_trace(session, end);
    session->task.channel->reader = FUTEX_OWNER_DIED; /* a process that goes on stops sending */
    int finished = session->run->finished;
    session->finished = true;
    eventfd_write(finished, 1);
    return TURN_LAST;
}

/* Such an image gets no trace. A shell's child is one, between its fork and its exec. */
static bool is_empty_before_exec(const struct session *session, enum session_end end)
{
    const struct channel *channel = session->task.channel;
    for (unsigned lane = 0; lane < POOL_LANES; lane++)
        if (channel->pool.marks[lane].head != 0)
            return false;
    return end == SESSION_REPLACED && !session->start.is_first &&
           !missed_programs_are_noted(channel);
}

static enum turn_outcome take_turn(struct task *task)
{
    struct session *session = (struct session *)task;
    struct recording *recording = &session->recording;
    /* Cleared before the drain, so that a message which the drain misses can ring again. */
    task->channel->doorbell = 0;
    enum session_end end = session->end;
    bool last = end || task->channel->abandoned;
    uint64_t now_ns = monotonic_ns();

    if (!session->has_file && (is_empty_before_exec(session, end) || !open_trace(session)))
        return finish_session(session, end);
    if (!recording->encoder.error)
        recording->encoder.error = lock_holder_reopen_file(&session->locks, &recording->file);
    memgc_pool_read(&recording->reader, encode, session);
    heap_watch_write(&session->heaps, &recording->encoder);
    rss_readings_write(session->rss, now_ns);
    enum snapshots_phase phase = end == SESSION_EXITED    ? SNAPSHOTS_EXITED
                                 : end == SESSION_STOPPED ? SNAPSHOTS_STOPPING
                                                          : SNAPSHOTS_RUNNING;
    bool has_findings =
        (!last || phase != SNAPSHOTS_RUNNING) &&
        snapshots_advance(&session->snapshots, end ? session->end_ns : now_ns, phase);
    if (phase != SNAPSHOTS_RUNNING && snapshots_are_owed(&session->snapshots, phase))
        last = false;
    if (last || recording->encoder.error || recording->reader.corrupt)
        return finish_session(session, end);

    if (atomic_exchange(&session->tick_is_due, false)) {
        collect_missed_programs(session);
        run_write_losses(session->run, &recording->encoder, &session->losses);
        memgc_recording_tick(recording, now_ns);
    }
    bool has_more = session->flight && flight_work_ahead(session->flight);
    if (!session->start.is_first)
        lock_holder_close_file(&session->locks, &recording->file, recording->answered);
    return has_more || has_findings ? TURN_AGAIN : TURN_REST;
}

int session_create(struct run_state *run, struct session **out)
{
    struct channel *channel;
    int memory = shared_channel_create(&channel);
    if (memory < 0)
        return memory;
    struct session *session = *out = must_alloc(1, sizeof *session);
    session->task = (struct task){.turn = take_turn, .measure = measure, .channel = channel};
    session->run = run;
    session->memory = memory;
    session->rss = rss_readings_create(&session->recording);
    return 0;
}

void session_start(struct session *session, const struct session_start *start)
{
    struct recording *recording = &session->recording;
    session->start = *start;
    session->start.executable = must_strdup(start->executable);
    struct recording_subject subject = {start->pid, session->start.executable,
                                        session->run->job->rate};
    read_image(start->pid, &session->first_image);
    memgc_recording_prepare(recording, session->task.channel, &subject);
    snapshots_start(&session->snapshots, session->run->job, recording);
    /* A new process may be gone soon after its welcome, so its files are opened before that. But
     * a process that was attached to is welcomed at once, since one of its threads is held up. */
    bool is_attached = start->is_first && !session->run->job->command;
    if (is_attached)
        send_welcome(session);
    frame_names_attach(&recording->encoder.places, start->pid);
    rss_readings_start(session->rss);
    if (!is_attached)
        send_welcome(session);

    session->task.held = start->is_held;
    session->task.tick_ns = start->is_first ? 0 : recording->encoder.start_ns + FIRST_TICK_NS;
    session->task.quiet_until_ns = start->is_first ? 0 : recording->encoder.start_ns + QUIET_NS;
    workers_watch(&session->task);
}

void session_release(struct session *session)
{
    workers_release(&session->task);
}

void session_end(struct session *session, enum session_end reason, int status)
{
    session->end_ns = monotonic_ns();
    session->status = status;
    session->end = reason;
    workers_wake(&session->task);
}

struct child_ends *session_child_ends(const struct session *session)
{
    return &session->task.channel->child_ends;
}

bool session_reap(struct session *session, struct session_totals *totals)
{
    if (!session->finished)
        return false;
    totals->traces += session->recording.file.bytes > 0;
    totals->bytes += session->recording.file.bytes;
    totals->blocks += session->recording.encoder.next_block;
    child_ends_copy(&totals->child_ends, session_child_ends(session));
    shared_channel_destroy(session->task.channel);
    rss_readings_destroy(session->rss);
    frame_names_detach(&session->recording.encoder.places);
    free((char *)session->start.executable);
    free(session->first_image);
    free(session->image);
    free(session);
    return true;
}

void session_write_empty(struct run_state *run, const char *reason, int status)
{
    static struct channel empty_channel;
    const struct job *job = run->job;
    struct recording *recording = must_alloc(1, sizeof *recording);
    recording->file = job->file;
    const char *program = job->command ? job->command[0] : "";
    struct recording_subject subject = {job->program, program, job->rate};
    memgc_recording_prepare(recording, &empty_channel, &subject);
    begin_trace(recording, run);
    run_miss_process(run, job->program, program, reason);
    write_ending(&recording->encoder, 0, status);
    run_write_losses(run, &recording->encoder, &(struct run_losses){0});
    finish(recording, monotonic_ns());
    free(recording);
}
