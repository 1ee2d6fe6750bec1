/* Joins `memgc record`, if the environment names one, at the start of each image and in each child.
 */
#include "runtime/preload/preload.h"
#include "channel/stall_flag.h"
#include "runtime/host/host.h"
#include "runtime/preload/cpu_timers.h"
#include "runtime/preload/old_glibc.h"
#include "runtime/preload/own_mappings.h"
#include "runtime/producer/module_numbers.h"
#include "runtime/producer/process_state.h"
#include "runtime/unwind/spare_stack.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { NS_PER_MS = 1000 * 1000, FIRST_WAIT_NS = 2 * NS_PER_MS };
enum { LAST_READING_TIMEOUT_NS = 50 * NS_PER_MS, SHORT_LIFE_NS = 10 * NS_PER_MS };

/* A copy, since programs clear and overwrite their environment. */
static struct invitation invitation;
static pid_t supervisor;
static uint64_t joined_ns;
static atomic_uint forbidden_purposes;

bool joining_allows(enum call_purpose purpose)
{
    return !(forbidden_purposes & purpose);
}

static bool recorder_is_dead(void)
{
    return atomic_load_explicit(&memgc_process.channel->reader, memory_order_relaxed) &
           FUTEX_OWNER_DIED;
}

static void warn_of_dead_recorder(void *unused)
{
    (void)unused;
    memgc_warning("the recorder has died, so the trace ends here and the program goes on");
}

static void service(uint64_t now_ns, bool urgent)
{
    (void)now_ns;
    memgc_cpu_check_signal();
    _Atomic uint32_t *doorbell = &memgc_process.channel->doorbell;
    if (recorder_is_dead()) {
        /* The supervisor warns of this, so the first process warns only if the supervisor is gone.
         */
        if (memgc_process_abandon() && supervisor && joining_allows(PURPOSE_WARNING) &&
            getppid() != supervisor)
            memgc_call_with_room(warn_of_dead_recorder, NULL);
    } else if (urgent && *doorbell == 0 && atomic_exchange(doorbell, 1) == 0) {
        KEEP_ERRNO;
        futex_wake_all(doorbell, FUTEX_ANY_PROCESS);
    }
}

/* Once one process has timed out, new ones give up without their own wait. */
static void stalled(void)
{
    KEEP_ERRNO;
    DISABLE_CANCELLATION;
    if (joining_allows(PURPOSE_STALL))
        memgc_stall_flag_raise(&invitation);
}

/* Waits until `descriptor` can be read, or for a while, and returns false if it is time to give up.
 * It adds up its waits and reads no clock, since the process itself may be stopped meanwhile. */
static bool wait_a_while(int descriptor, uint64_t *waited_ns)
{
    struct timespec left = timespec_of(FIRST_WAIT_NS + *waited_ns / 16);
    *waited_ns += FIRST_WAIT_NS + *waited_ns / 16;
    struct pollfd watch = {.fd = descriptor, .events = POLLIN};
    /* Unlike libc's wrapper, the system call says how much time was left when a signal came. */
    if (TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &watch, 1L, &left, NULL, 0L)) > 0)
        return true;
    if (*waited_ns < CHANNEL_PATIENCE_NS)
        return !memgc_stall_flag_is_up(&invitation);
    stalled();
    return false;
}

static int send_hello(int recorder, uint64_t *waited_ns)
{
    struct sockaddr_un address;
    socklen_t address_bytes = handshake_address(&invitation, &address);
    while (connect(recorder, (struct sockaddr *)&address, address_bytes) != 0) {
        if (errno != EAGAIN)
            return -errno;
        if (!wait_a_while(-1, waited_ns))
            return -ETIMEDOUT;
    }

    struct hello hello = {.version = HANDSHAKE_VERSION};
    memcpy(hello.secret, invitation.hello_secret, sizeof hello.secret);
    memgc_draft_text(hello.executable, memgc_modules_start(), sizeof hello.executable);
    return TEMP_FAILURE_RETRY(send(recorder, &hello, sizeof hello, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

/* Returns the channel's descriptor or -errno. -ECANCELED says that the recorder has refused this
 * process, and has told the user why. */
static int receive_welcome(int recorder, struct welcome *welcome)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header = {
        .msg_iov = &(struct iovec){welcome, sizeof *welcome},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t bytes = TEMP_FAILURE_RETRY(recvmsg(recorder, &header, MSG_CMSG_CLOEXEC));
    if (bytes <= 0)
        return bytes < 0 ? -errno : -ECANCELED;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (!rights || rights->cmsg_type != SCM_RIGHTS)
        return -EMFILE;
    int channel;
    memcpy(&channel, CMSG_DATA(rights), sizeof channel);
    if (bytes != sizeof *welcome ||
        memcmp(welcome->secret, invitation.welcome_secret, sizeof welcome->secret) != 0) {
        close(channel);
        return -EPROTO;
    }
    return channel;
}

static int await_welcome(int recorder, struct welcome *welcome, uint64_t *waited_ns)
{
    int channel = -EAGAIN;
    while (channel == -EAGAIN)
        channel =
            wait_a_while(recorder, waited_ns) ? receive_welcome(recorder, welcome) : -ETIMEDOUT;
    return channel;
}

static int handshake(struct welcome *welcome)
{
    int recorder = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (recorder < 0)
        return -errno;
    uint64_t waited_ns = 0;
    int error = send_hello(recorder, &waited_ns);
    int channel = error ? error : await_welcome(recorder, welcome, &waited_ns);
    error = channel < 0 ? channel : memgc_process_map_channel(channel);
    if (channel >= 0)
        close(channel);

    /* The program's standard error is not ours to write to, so the recorder reports the failure. */
    if (error)
        send(recorder, &error, sizeof error, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(recorder);
    return error;
}

/* A time namespace shifts the monotonic clock. With one clock for both, the recorder's reading lies
 * between the two of ours. Otherwise the offset errs by the time that the welcome took to come, and
 * on the early side, so that no message is from the recorder's future. */
static uint64_t clock_offset_ns(uint64_t before_ns, uint64_t recorder_ns, uint64_t after_ns)
{
    return before_ns <= recorder_ns && recorder_ns <= after_ns ? 0 : recorder_ns - after_ns;
}

static void join_in_child(void);
static const struct reader_calls reader_calls = {
    .service = service, .forked = join_in_child, .stalled = stalled};

static int join(void)
{
    KEEP_ERRNO;
    DISABLE_CANCELLATION;
    PRODUCER_GUARD;

    struct welcome welcome = {0};
    uint64_t start_ns = monotonic_ns();
    int error = handshake(&welcome);
    joined_ns = monotonic_ns();
    /* A child that cannot reach the recorder reports that through its parent's channel. */
    if (error && error != -ECANCELED && memgc_process.channel)
        memgc_process.channel->child_error = error;
    if (!error) {
        supervisor = welcome.supervisor;
        snapshots_publish();
        memgc_process_attach(&reader_calls, clock_offset_ns(start_ns, welcome.now_ns, joined_ns),
                             welcome.rate);
    }
    memgc_cpu_start(error ? 0 : welcome.cpu_period_ns);

    return error;
}

static void join_with_room(void *unused)
{
    (void)unused;
    join();
}

/* A handler of crashes may fork on a small alternate stack. */
static void join_in_child(void)
{
    if (!invitation.socket[0])
        return;
    if (joining_allows(PURPOSE_FORK))
        memgc_call_with_room(join_with_room, NULL);
    else
        memgc_process.channel->child_error = -EPERM;
}

int joining_accept(const struct invitation *offered)
{
    if (process_is_sending() && !recorder_is_dead())
        return -EBUSY;
    joining_leave(&invitation);
    invitation = *offered;
    int error = join();
    own_mappings_unlock_if_locking();
    memgc_cpu_find_threads();
    memgc_process_notify_sources();
    return error;
}

const struct invitation *joining_invitation(void)
{
    return &invitation;
}

void joining_leave(const struct invitation *offered)
{
    if (!invitation.socket[0] || memcmp(offered, &invitation, sizeof invitation) != 0)
        return;
    memgc_process_detach();
    memgc_cpu_stop();
    invitation.socket[0] = '\0';
    memgc_process_notify_sources();
}

void joining_forbid(unsigned purposes)
{
    forbidden_purposes |= purposes;
    if (!(purposes & PURPOSE_SAMPLES) || !invitation.socket[0])
        return;
    KEEP_ERRNO;
    /* A child that was made without the fork handlers has its parent's channel, but no pool. */
    if (memgc_process_abandon() && atomic_load(&memgc_process.producers->gate.pool))
        memgc_process.channel->abandoned = ABANDONED_FOR_SANDBOX;
    joining_leave(&invitation);
}

/* The loader allocates before libc has an environment; a later call then does the work. Other
 * threads do not wait for it, and learn of the rate as of any change. */
__attribute__((constructor(102))) static void join_once(void)
{
    static atomic_bool tried;
    if (atomic_load_explicit(&tried, memory_order_relaxed) || !environ ||
        atomic_exchange(&tried, true))
        return;
    const char *text = secure_getenv(HANDSHAKE_VARIABLE);
    if (!text || strlen(text) != sizeof invitation || glibc_is_too_old())
        return;
    memcpy(&invitation, text, sizeof invitation);
    memgc_warning_prepare();
    join();
    memgc_process_notify_sources();
}

/* Lets the recorder read the resident set a last time, which it cannot after the exit. */
__attribute__((destructor(102))) static void await_last_reading(void)
{
    if (!process_is_sending() || memgc_process.channel->reader == 0 || recorder_is_dead())
        return;
    memgc_cpu_check_signal();
    snapshots_await_last();
    /* A short command with no samples skips the wait, which would be much of its running time. */
    if (monotonic_ns() - joined_ns < SHORT_LIFE_NS &&
        memgc_process.channel->pool.marks[0].head == 0)
        return;
    bell_set(&memgc_process.channel->meter_bell, 1);
    bell_wait(&memgc_process.channel->meter_bell, 1, monotonic_ns() + LAST_READING_TIMEOUT_NS);
}

/* The adapters must reach this definition even if the program exports libmemgc-record's, which
 * calls dlsym() and so malloc(). */
__asm__(".protected memgc_record_sink");

const struct sink *memgc_record_sink(void)
{
    join_once();
    return memgc_host.sink;
}

const struct record_host *memgc_record_host_1(void)
{
    join_once();
    return &memgc_host;
}
