#include "tools/recorder/session.h"

#include "tools/recorder/flight.h"
#include "tools/recorder/notices.h"
#include "tools/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct session {
    struct session_start start;
    pthread_t thread;
    _Atomic enum session_end end; /* 0 until then */
    uint64_t end_ns;              /* set before `end` is */
    atomic_bool finished;

    int memory; /* the channel's descriptor, until it is sent */
    struct channel *channel;
    struct recording recording;
    struct flight flight;
    struct meter *meter;

    /* What /proc says that the process runs: at first, and when last seen. */
    char first_image[PATH_MAX];
    char image[PATH_MAX];

    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

/* The seals keep the process from shrinking it, which would kill us at the next read. */
static int create_channel(struct session *session)
{
    int memory = session->memory = memfd_create("memgc", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0 || ftruncate(memory, sizeof *session->channel) != 0 ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return -errno;
    void *mapping =
        mmap(NULL, sizeof *session->channel, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    session->channel = mapping;
    return 0;
}

/* Has the kernel mark the channel when this thread ends, however it does. A robust mutex would do
 * that, but would keep its list's pointers where the program can change them. */
static void hold_channel(struct session *session)
{
    session->robust_entry.next = &session->robust_head.list;
    session->robust_head = (struct robust_list_head){
        .list.next = &session->robust_entry,
        .futex_offset = (intptr_t)&session->channel->reader - (intptr_t)&session->robust_entry,
    };
    syscall(SYS_set_robust_list, &session->robust_head, sizeof session->robust_head);
    session->channel->reader = gettid();
}

static void send_welcome(struct session *session)
{
    const struct job *job = session->start.job;
    struct welcome welcome;
    memset(&welcome, 0, sizeof welcome); /* its padding too */
    memcpy(welcome.secret, job->invitation.welcome_secret, sizeof welcome.secret);
    welcome.rate = job->rate;
    welcome.now_ns = monotonic_ns();
    welcome.cpu_period_ns = job->cpu_period_ns;
    welcome.supervisor = session->start.pid == job->program ? job->supervisor : 0;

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
    sendmsg(session->start.connection, &header, MSG_NOSIGNAL);
    close(session->memory);
    session->memory = -1;
}

/* Leaves `image` as it is once the process has ended. */
static void read_image(pid_t pid, char image[static PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, image, PATH_MAX - 1);
    if (length > 0) {
        image[length] = '\0';
        char *suffix = strstr(image, deleted);
        if (suffix)
            *suffix = '\0';
    }
}

static void encode(void *context, unsigned lane, struct pool_header *header)
{
    struct session *session = context;
    if (header->bytes >= sizeof(struct message))
        meter_write(session->meter, ((struct message *)header)->time_ns);
    memgc_encoder_consume(&session->recording.encoder, lane, header);
}

static void drain(struct session *session)
{
    if (session->start.job->max_bytes)
        flight_drain(&session->flight);
    else
        memgc_pool_read(&session->recording.reader, encode, session);
}

static void follow(struct session *session)
{
    struct recording *recording = &session->recording;
    for (;;) {
        /* Cleared before the drain, so that a message which the drain misses can ring again. */
        session->channel->doorbell = 0;
        bool last = session->end || session->channel->abandoned;
        uint64_t now_ns = monotonic_ns();
        bool tick = now_ns >= recording->tick_due_ns;
        if (tick)
            read_image(session->start.pid, session->image);
        drain(session);
        meter_write(session->meter, now_ns);
        if (last || recording->encoder.error || recording->reader.corrupt)
            return;
        if (tick)
            memgc_recording_tick(recording, now_ns);
        bell_wait(&session->channel->doorbell, 0, recording->tick_due_ns);
    }
}

static void note_failure(struct session *session, const char *what, int error)
{
    char *text = must_format("%s: %s", what, strerror(-error));
    memgc_encoder_notice(&session->recording.encoder, text);
    free(text);
}

static void note_what_was_missed(struct session *session)
{
    int error;
    if (recv(session->start.connection, &error, sizeof error, MSG_DONTWAIT) == sizeof error)
        note_failure(session, "a process could not be recorded", error);
    error = session->channel->child_error;
    if (error)
        note_failure(session, "a child process could not reach the recorder", error);

    if (session->end == SESSION_EXITED && session->first_image[0] &&
        strcmp(session->image, session->first_image) != 0) {
        char *reason = obstacles_explain_image(session->image);
        if (reason)
            memgc_encoder_notice(&session->recording.encoder, reason);
        free(reason);
    }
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

static void *run(void *argument)
{
    struct session *session = argument;
    const struct session_start *start = &session->start;
    struct recording *recording = &session->recording;
    hold_channel(session);
    read_image(start->pid, session->first_image);
    memcpy(session->image, session->first_image, sizeof session->image);

    recording->encoder.show_notice = notice;
    names_attach(&recording->encoder.places, session->start.pid);
    flight_start(&session->flight, recording, start->job->max_bytes, encode, session);
    struct recording_subject subject = {start->pid, start->executable, start->job->rate};
    if (memgc_recording_start(recording, session->channel, &subject) == 0) {
        session->meter = meter_start(recording);
        if (!session->meter)
            note_failure(session, "the resident set is not measured", -errno);
        send_welcome(session);
        follow(session);
        meter_stop(session->meter);
        if (!memgc_recording_error(recording))
            note_what_was_missed(session);
    }
    finish(recording, session->end ? session->end_ns : monotonic_ns());
    flight_clear(&session->flight);

    session->finished = true;
    eventfd_write(start->finished, 1);
    return NULL;
}

static void destroy(struct session *session)
{
    if (session->channel)
        munmap(session->channel, sizeof *session->channel);
    if (session->memory >= 0)
        close(session->memory);
    close(session->start.connection);
    free((char *)session->start.executable);
    free(session);
}

struct session *session_start(const struct session_start *start)
{
    struct session *session = must_alloc(1, sizeof *session);
    session->start = *start;
    session->start.executable = must_strdup(start->executable);
    session->recording.file = start->file;
    int error = create_channel(session);
    if (!error)
        error = -pthread_create(&session->thread, NULL, run, session);
    if (!error)
        return session;

    notice_failure(error, "a process is not recorded, for want of a thread and shared memory");
    memgc_file_close(&session->recording.file);
    destroy(session);
    return NULL;
}

void session_end(struct session *session, enum session_end reason)
{
    session->end_ns = monotonic_ns();
    session->end = reason;
    bell_set(&session->channel->doorbell, 1);
}

bool session_reap(struct session *session, struct session_totals *totals, struct archive *archive)
{
    if (!session->finished)
        return false;
    /* The kernel marks the channel as the thread ends, so it must stay mapped until then. */
    pthread_join(session->thread, NULL);
    totals->traces += session->recording.file.bytes > 0;
    totals->bytes += session->recording.file.bytes;
    totals->blocks += session->recording.encoder.next_block;
    /* What the command itself becomes, by exec, is never removed. */
    if (archive->max_bytes && session->start.pid != session->start.job->program)
        archive_add(archive, &session->recording.file);
    destroy(session);
    return true;
}

void session_write_empty(const struct job *job, const char *reason)
{
    static struct channel silence;
    struct recording *recording = must_alloc(1, sizeof *recording);
    recording->file = job->file;
    recording->encoder.show_notice = notice;
    struct recording_subject subject = {job->program, job->command[0], job->rate};
    memgc_recording_start(recording, &silence, &subject);
    memgc_encoder_notice(&recording->encoder, reason);
    finish(recording, monotonic_ns());
    free(recording);
}
