/* A process that records itself.
 *
 * No thread is started for this: one more would change what fork(), unshare() and the last
 * pthread_exit() do. Instead, a producer that finds the pool filling or a tick due acts as
 * the reader, unless another thread is doing so.
 */
#include "base/pages.h"
#include "encoder/recording.h"
#include "runtime/host/host.h"
#include "runtime/producer/labels.h"
#include "runtime/producer/module_numbers.h"
#include "runtime/producer/process_state.h"
#include "runtime/producer/sink_calls.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* The channel passes these on as numbers. Only this folder sees both of its ends. */
static_assert(+SINK_MINOR == MEMGC_TRACE_MINOR && +SINK_MAJOR == MEMGC_TRACE_MAJOR &&
                  +SINK_EXTERNAL == MEMGC_TRACE_EXTERNAL &&
                  +SINK_PAUSE_MINOR == MEMGC_TRACE_PAUSE_MINOR &&
                  +SINK_PAUSE_SLICE == MEMGC_TRACE_PAUSE_SLICE &&
                  +SINK_PAUSE_MAJOR == MEMGC_TRACE_PAUSE_MAJOR,
              "the sink and the trace number heaps and pauses alike");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t tick_due_ns;

/* All are written under the lock. */
static struct {
    atomic_bool started; /* by this process or an ancestor, and not yet stopped */
    _Atomic pid_t pid;
    double rate;
    bool unattended;
    int error;
    struct output_file first;
    struct recording *recording; /* a child has none until it has something to write */
} trace;

/* For the rest of a block in which one of the program's threads acts as the reader. */
#define ACT_AS_READER     \
    KEEP_ERRNO;           \
    DISABLE_CANCELLATION; \
    PRODUCER_GUARD

/* False in the child of a vfork() or a _Fork(), which has neither our file nor a sound lock. */
static bool is_started_here(void)
{
    return trace.started && trace.pid == getpid();
}

static void show_notice(const char *text)
{
    memgc_warning("%s", text);
}

static void report_failure(int error)
{
    memgc_warning("the trace of process %d in %s is cut short: %s", trace.pid, trace.first.path,
                  memgc_recording_strerror(error));
}

static void forget_recording(void)
{
    struct recording *recording = trace.recording;
    trace.recording = NULL; /* first, since another thread may fork */
    munmap(recording, sizeof *recording);
}

static int finish_recording(void)
{
    int error = memgc_recording_finish(trace.recording, monotonic_ns());
    forget_recording();
    return error;
}

/* With no path, the file is a sibling of the first. */
static int start_recording(const char *path)
{
    struct recording *recording = pages_map(sizeof *recording);
    if (!recording)
        return -ENOMEM;
    recording->file.descriptor = -1;
    trace.recording = recording;
    int error = path ? memgc_file_open(&recording->file, path, 0)
                     : memgc_file_open_sibling(&recording->file, &trace.first, trace.pid);
    if (error) {
        forget_recording();
        return error;
    }
    if (path)
        trace.first = recording->file;
    recording->encoder.show_notice = show_notice;
    struct recording_subject subject = {trace.pid, memgc_modules_start(), trace.rate};
    if (memgc_recording_start(recording, memgc_process.channel, &subject) != 0)
        return finish_recording();
    return 0;
}

static bool has_messages(void)
{
    for (unsigned lane = 0; lane < POOL_LANES; lane++)
        if (memgc_process.channel->pool.marks[lane].head != 0)
            return true;
    return false;
}

/* Returns 0, or the failure that has just ended the recording. */
static int read_pool(bool tick)
{
    int error = !trace.recording && has_messages() ? start_recording(NULL) : 0;
    if (!trace.recording)
        return error;
    uint64_t now_ns = monotonic_ns();
    struct memgc_trace_usage usage = {0};
    if (tick)
        usage = memgc_recording_measure(trace.recording);
    memgc_recording_drain(trace.recording);
    if (tick) {
        memgc_recording_write_usage(trace.recording, now_ns, usage);
        memgc_recording_tick(trace.recording, now_ns);
        tick_due_ns = trace.recording->tick_due_ns;
    }
    return memgc_recording_error(trace.recording) ? finish_recording() : 0;
}

static void service(uint64_t now_ns, bool urgent)
{
    bool tick = now_ns >= atomic_load_explicit(&tick_due_ns, memory_order_relaxed);
    if ((!urgent && !tick) || pthread_mutex_trylock(&lock) != 0)
        return;
    ACT_AS_READER;
    if (is_started_here() && !trace.error) {
        trace.error = read_pool(tick);
        if (trace.error)
            memgc_process_abandon();
        if (trace.error && trace.unattended)
            report_failure(trace.error);
    }
    pthread_mutex_unlock(&lock);
}

static void forked(void);
static const struct reader_calls reader_calls = {.service = service, .forked = forked};

static void attach(void)
{
    trace.started = true;
    tick_due_ns = 0;
    memgc_process_attach(&reader_calls, 0, trace.rate);
}

static void forked(void)
{
    /* The writer is not freed: the allocator's own fork handler may not have run yet. */
    bool consistent = process_recover_lock(&lock);
    if (trace.recording) {
        if (consistent)
            memgc_encoder_clear(&trace.recording->encoder);
        memgc_file_close(&trace.recording->file);
        forget_recording();
    }

    bool follow = trace.started && !trace.error;
    trace.started = false;
    trace.pid = getpid();
    if (follow && memgc_process_map_channel(-1) == 0)
        attach();
}

static int start_locked(const char *path, double rate, bool unattended)
{
    ACT_AS_READER;
    if (trace.started || process_is_sending())
        return -EALREADY;
    trace.pid = getpid();
    trace.rate = rate;
    trace.unattended = unattended;
    trace.error = 0;
    memgc_warning_prepare();
    int error = memgc_process_map_channel(-1);
    if (!error)
        error = start_recording(path);
    if (!error)
        attach();
    return error;
}

static int start(const char *path, double rate, bool unattended)
{
    pthread_mutex_lock(&lock);
    int error = start_locked(path, rate, unattended);
    pthread_mutex_unlock(&lock);
    if (!error)
        memgc_process_notify_sources();
    return error;
}

static int stop_locked(bool exiting)
{
    ACT_AS_READER;
    if (!is_started_here())
        return -ENOTCONN;
    trace.started = false;
    memgc_process_detach();
    memgc_process_pause(false);
    bool reported = trace.error && trace.unattended;
    if (!trace.error)
        trace.error = read_pool(true);
    if (trace.recording)
        trace.error = finish_recording();
    if (trace.error && exiting && !reported)
        report_failure(trace.error);
    return trace.error;
}

static int stop_because(bool exiting)
{
    pthread_mutex_lock(&lock);
    int error = stop_locked(exiting);
    pthread_mutex_unlock(&lock);
    if (error != -ENOTCONN && !exiting)
        memgc_process_notify_sources();
    return error;
}

static int stop(void)
{
    return stop_because(false);
}

/* After the program's destructors, which may free. A thread that is inside memgc is calling exit()
 * from a signal handler, and may hold any lock. */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    if (memgc_producer_inside)
        return;
    if (process_is_sending())
        memgc_process_poll_usage(UINT64_MAX);
    if (is_started_here())
        stop_because(true);
}

static void set_paused(bool paused)
{
    memgc_process_pause(paused);
    memgc_process_notify_sources();
}

const struct record_host memgc_host = {
    .size = sizeof(struct record_host),
    .sink = &memgc_sink,
    .start = start,
    .stop = stop,
    .pause = set_paused,
    .label = memgc_labels_set,
    .snapshot = memgc_sink_request_paths,
};
