#include "encoder/recording.h"

#include "trace/locks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Ticks come at a quarter of the trace's age, within these bounds, so a short run has a curve. */
#define SHORTEST_TICK_NS UINT64_C(2000000)
#define LONGEST_TICK_NS UINT64_C(100000000)

/* A reading that has not changed is repeated at a hundredth of the trace's age, within these
 * bounds, so that time goes on in the trace of an idle process. */
#define SHORTEST_REPEAT_NS UINT64_C(250000000)
#define LONGEST_REPEAT_NS UINT64_C(60000000000)

/* Reads the start of /proc/PID/NAME, adds a NUL, and returns the length. */
static size_t read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return length;
}

int memgc_recording_flush(struct recording *recording)
{
    if (!recording->encoder.error)
        recording->encoder.error = memgc_trace_flush(recording->encoder.writer);
    return recording->encoder.error;
}

static void drop_writer(struct recording *recording)
{
    memgc_trace_writer_destroy(recording->encoder.writer);
    recording->encoder.writer = NULL;
}

static int open_output(struct recording *recording)
{
    int error = memgc_file_empty(&recording->file);
    if (error)
        return error;
    return memgc_trace_writer_create(memgc_file_append, &recording->file,
                                     &recording->encoder.writer);
}

void memgc_recording_prepare(struct recording *recording, struct channel *channel,
                             const struct recording_subject *subject)
{
    struct encoder *encoder = &recording->encoder;
    recording->channel = channel;
    recording->reader.pool = &channel->pool;
    recording->pid = subject->pid;

    char *command = recording->command;
    size_t length = read_proc(subject->pid, "cmdline", command, sizeof recording->command);
    for (size_t i = 0; i + 1 < length; i++)
        command[i] = command[i] ? command[i] : ' ';
    uname(&recording->system);
    uint64_t start_us = clock_read_ns(CLOCK_REALTIME) / 1000;
    encoder->start_ns = monotonic_ns();

    recording->info = (struct memgc_trace_info){
        .rate = subject->rate,
        .word_bits = 64,
        .pid = subject->pid,
        .start_us = start_us,
        .executable = subject->executable,
        .host = recording->system.nodename,
        .context = command,
    };
}

int memgc_recording_begin(struct recording *recording)
{
    struct encoder *encoder = &recording->encoder;
    encoder->error = open_output(recording);
    memgc_encoder_write(
        encoder, 0, &(struct memgc_trace_event){.kind = MEMGC_TRACE_INFO, .info = recording->info});
    memgc_recording_flush(recording);
    return encoder->error;
}

int memgc_recording_start(struct recording *recording, struct channel *channel,
                          const struct recording_subject *subject)
{
    memgc_recording_prepare(recording, channel, subject);
    return memgc_recording_begin(recording);
}

size_t memgc_recording_drain(struct recording *recording)
{
    return memgc_pool_read(&recording->reader, memgc_encoder_consume, &recording->encoder);
}

/* The part of the pool that has been touched, what the adapters have counted, and in a process that
 * records itself the one table of the encoder that grows with the heap. */
static uint64_t own_bytes(const struct recording *recording)
{
    int64_t counted = recording->channel->own_bytes;
    uint64_t bytes = counted > 0 ? counted : 0;
    uint64_t page_bytes = getpagesize();
    for (unsigned lane = 0; lane < POOL_LANES; lane++) {
        uint64_t used = recording->reader.tails[lane];
        bytes += used < POOL_LANE_BYTES ? (used + page_bytes - 1) & -page_bytes : POOL_LANE_BYTES;
    }
    if (recording->pid == getpid())
        bytes += recording->encoder.blocks.capacity * sizeof(struct word_entry);
    return bytes;
}

static void read_status_field(const char *text, const char *field, uint64_t *bytes)
{
    const char *line = strstr(text, field);
    if (line && strchr(line + 1, '\n'))
        *bytes = strtoull(line + strlen(field), NULL, 10) * 1024;
}

/* The list of groups comes first and has no useful bound, so the file is read in pieces that
 * overlap by more than a line of figures. */
static struct memgc_trace_usage read_status(int folder, const char *path)
{
    enum { OVERLAP_BYTES = 64 };
    struct memgc_trace_usage usage = {0};
    int descriptor = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return usage;
    char text[4096];
    size_t kept = 0;
    for (ssize_t count; (count = read(descriptor, text + kept, sizeof text - 1 - kept)) > 0;) {
        size_t length = kept + count;
        text[length] = '\0';
        read_status_field(text, "\nRssAnon:", &usage.anonymous_bytes);
        read_status_field(text, "\nRssFile:", &usage.file_bytes);
        read_status_field(text, "\nRssShmem:", &usage.shared_bytes);
        kept = MIN(length, OVERLAP_BYTES);
        memmove(text, text + length - kept, kept);
    }
    close(descriptor);
    return usage;
}

/* Once the main thread has exited, only the status of another gives the sizes. */
static struct memgc_trace_usage read_status_of_a_thread(const char *tasks)
{
    struct memgc_trace_usage usage = {0};
    int folder = open(tasks, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return usage;
    alignas(struct dirent64) char entries[512];
    ssize_t length = getdents64(folder, entries, sizeof entries);
    for (ssize_t at = 0; at < length && usage.anonymous_bytes == 0;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        char path[32];
        snprintf(path, sizeof path, "%.16s/status", entry->d_name);
        if (entry->d_name[0] != '.')
            usage = read_status(folder, path);
        at += entry->d_reclen;
    }
    close(folder);
    return usage;
}

struct memgc_trace_usage memgc_recording_measure(const struct recording *recording)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", recording->pid);
    struct memgc_trace_usage usage = read_status(AT_FDCWD, path);
    if (usage.anonymous_bytes > 0)
        return usage;
    snprintf(path, sizeof path, "/proc/%d/task", recording->pid);
    return read_status_of_a_thread(path);
}

void memgc_recording_write_usage(struct recording *recording, uint64_t time_ns,
                                 struct memgc_trace_usage usage)
{
    usage.own_bytes = own_bytes(recording);
    usage.held_bytes = recording->encoder.held_bytes;
    usage.free_bytes = recording->encoder.free_bytes;
    /* The status of a process that has ended gives no sizes, and they read as 0. */
    bool is_new = memcmp(&usage, &recording->usage, sizeof usage) != 0;
    if (usage.anonymous_bytes == 0 || (!is_new && time_ns < recording->usage_due_ns))
        return;
    uint64_t repeat_ns = (time_ns - MIN(time_ns, recording->encoder.start_ns)) / 100;
    recording->usage_due_ns = time_ns + MIN(MAX(repeat_ns, SHORTEST_REPEAT_NS), LONGEST_REPEAT_NS);
    recording->usage = usage;
    memgc_encoder_write(&recording->encoder, time_ns,
                        &(struct memgc_trace_event){.kind = MEMGC_TRACE_USAGE, .usage = usage});
}

/* A wild write may have lowered the total. */
static uint64_t take_increase(uint64_t total, uint64_t *written)
{
    uint64_t increase = total > *written ? total - *written : 0;
    *written += increase;
    return increase;
}

static void write_drops(struct recording *recording, uint64_t now_ns)
{
    const struct channel *channel = recording->channel;
    struct memgc_trace_drops drops = {
        .samples = take_increase(channel->dropped_samples, &recording->dropped_samples),
        .cpu_samples = take_increase(channel->dropped_cpu_samples, &recording->dropped_cpu_samples),
    };
    if (drops.samples == 0 && drops.cpu_samples == 0)
        return;
    memgc_encoder_write(&recording->encoder, now_ns,
                        &(struct memgc_trace_event){.kind = MEMGC_TRACE_DROPS, .drops = drops});
}

/* A heap of libmemgc takes its own snapshot, so the answer waits for that too. */
static bool has_answer(const struct recording *recording)
{
    const struct encoder *encoder = &recording->encoder;
    if (encoder->snapshots_ended < encoder->snapshots_begun)
        return false;
    bool has_own = encoder->snapshots_begun != recording->snapshots_when_asked;
    if (!recording->searches_outside)
        return has_own;
    return recording->searched == recording->asked &&
           (has_own || !(encoder->allocators & 1u << ALLOCATOR_MEMGC));
}

/* Answers the open request for root paths once a later snapshot is whole, and passes the newest
 * request on to the program. The caller has flushed, so an answer's snapshot is in the file. */
static void serve_requests(struct recording *recording)
{
    const struct encoder *encoder = &recording->encoder;
    if (recording->answered != recording->asked) {
        if (!has_answer(recording))
            return;
        recording->answered = recording->asked;
    }
    /* Each time, since the file may be a flight recorder's new one. */
    if (recording->answered)
        memgc_file_answer(&recording->file, recording->answered);
    if (recording->file.regular)
        recording->asked = trace_lock_latest_request(recording->file.descriptor, recording->asked);
    if (recording->asked != recording->answered) {
        recording->wants_file = trace_lock_wants_file(recording->file.descriptor);
        recording->snapshots_when_asked = encoder->snapshots_begun;
        recording->channel->path_requests++;
    }
}

uint64_t memgc_recording_next_tick_ns(const struct recording *recording)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t period_ns = SHORTEST_TICK_NS + (now_ns - recording->encoder.start_ns) / 4;
    return now_ns + (period_ns < LONGEST_TICK_NS ? period_ns : LONGEST_TICK_NS);
}

void memgc_recording_tick(struct recording *recording, uint64_t now_ns)
{
    write_drops(recording, now_ns);
    memgc_recording_flush(recording);
    if (!recording->encoder.error)
        serve_requests(recording);
    recording->tick_due_ns = memgc_recording_next_tick_ns(recording);
}

int memgc_recording_error(const struct recording *recording)
{
    if (recording->encoder.error)
        return recording->encoder.error;
    if (recording->reader.corrupt)
        return -EBADMSG;
    unsigned abandoned = recording->channel->abandoned;
    return abandoned == ABANDONED_FOR_SANDBOX ? -ENOTRECOVERABLE : abandoned ? -ETIMEDOUT : 0;
}

const char *memgc_recording_strerror(int error)
{
    switch (error) {
    case -EBUSY:
        return "another recorder is writing it";
    case -EBADMSG:
        return "the program has written over memgc's memory";
    case -ETIMEDOUT:
        return "the recorder stood still, and the program could not wait any longer";
    case -ENOTRECOVERABLE:
        return "the program has entered a sandbox in which recording could kill it; see 'System "
               "calls' in memgc-record(1)";
    case -ETIME:
        return "it stood still while it was joining";
    case -EPROTONOSUPPORT:
        return "it has loaded the library of another release of memgc";
    case -ESPIPE:
        return "a pipe or a device takes the trace of the first process only";
    case -ESTALE:
        return "the program closed it, and it has been changed since";
    default:
        return strerror(-error);
    }
}

int memgc_recording_finish(struct recording *recording, uint64_t end_ns)
{
    write_drops(recording, end_ns);
    if (!memgc_recording_error(recording)) {
        memgc_encoder_write(&recording->encoder, end_ns,
                            &(struct memgc_trace_event){.kind = MEMGC_TRACE_END});
    } else if (recording->encoder.writer) {
        /* What came before the failure is good, and the writer may not be what failed. */
        memgc_trace_flush(recording->encoder.writer);
    }
    int error = memgc_recording_error(recording);
    drop_writer(recording);
    memgc_encoder_clear(&recording->encoder);
    int close_error = memgc_file_close(&recording->file);
    return error ? error : close_error;
}
