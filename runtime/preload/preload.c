/* Joins `memgc record`, if the environment names one, at the start of each image and in each child.
 */
#include "channel/handshake.h"
#include "runtime/host/host.h"
#include "runtime/preload/cpu_timers.h"
#include "runtime/producer/modules.h"
#include "runtime/producer/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { HANDSHAKE_TIMEOUT_SECONDS = 20, LAST_READING_PATIENCE_NS = 50 * 1000 * 1000 };

/* A copy, since programs clear and overwrite their environment. */
static struct invitation invitation;
static pid_t supervisor;

static bool recorder_is_dead(void)
{
    return atomic_load_explicit(&memgc_process.channel->reader, memory_order_relaxed) &
           FUTEX_OWNER_DIED;
}

static void tend(uint64_t now_ns, bool urgent)
{
    (void)now_ns;
    memgc_cpu_check_signal();
    _Atomic uint32_t *doorbell = &memgc_process.channel->doorbell;
    if (recorder_is_dead()) {
        /* The supervisor warns of this, so the first process does only if that is gone too. */
        if (memgc_process_abandon() && supervisor && getppid() != supervisor)
            memgc_warning("the recorder has died, so the trace ends here and the program goes on");
    } else if (urgent && *doorbell == 0 && atomic_exchange(doorbell, 1) == 0) {
        int saved_errno = errno;
        futex_wake_all(doorbell, FUTEX_ANY_PROCESS);
        errno = saved_errno;
    }
}

static int send_hello(int recorder)
{
    struct sockaddr_un address;
    socklen_t address_bytes = handshake_address(&invitation, &address);
    struct timeval timeout = {.tv_sec = HANDSHAKE_TIMEOUT_SECONDS};
    setsockopt(recorder, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(recorder, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (TEMP_FAILURE_RETRY(connect(recorder, (struct sockaddr *)&address, address_bytes)) != 0)
        return -errno;

    struct hello hello = {.version = HANDSHAKE_VERSION};
    memcpy(hello.secret, invitation.hello_secret, sizeof hello.secret);
    memgc_draft_text(hello.executable, memgc_modules_start(), sizeof hello.executable);
    return TEMP_FAILURE_RETRY(send(recorder, &hello, sizeof hello, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

/* Returns the channel's descriptor or -errno. -ECANCELED says that the recorder has turned this
 * process away, and has told the user why. */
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

static int shake_hands(struct welcome *welcome)
{
    int recorder = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (recorder < 0)
        return -errno;
    int error = send_hello(recorder);
    int channel = error ? error : receive_welcome(recorder, welcome);
    error = channel < 0 ? channel : memgc_process_map_channel(channel);
    if (channel >= 0)
        close(channel);

    /* The program's standard error is not ours to write to, so the recorder reports the failure. */
    if (error)
        send(recorder, &error, sizeof error, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(recorder);
    return error;
}

static void join(void);
static const struct outlet outlet = {.tend = tend, .forked = join};

static void join(void)
{
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool entered = producer_enter();

    struct welcome welcome = {0};
    int error = shake_hands(&welcome);
    /* A child that cannot reach the recorder reports that through its parent's channel. */
    if (error && error != -ECANCELED && memgc_process.channel)
        memgc_process.channel->child_error = error;
    if (!error) {
        supervisor = welcome.supervisor;
        memgc_process_attach(&outlet);
        memgc_process_set_rate(welcome.rate);
    }
    memgc_cpu_start(error ? 0 : welcome.cpu_period_ns);

    if (entered)
        producer_leave();
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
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
    if (!text || strlen(text) != sizeof invitation)
        return;
    memcpy(&invitation, text, sizeof invitation);
    memgc_warning_prepare();
    join();
    memgc_process_alert();
}

/* Lets the recorder read the resident set a last time, which it cannot once the process has gone.
 */
__attribute__((destructor(102))) static void await_last_reading(void)
{
    if (!process_is_sending() || memgc_process.channel->reader == 0 || recorder_is_dead())
        return;
    memgc_cpu_check_signal();
    bell_set(&memgc_process.channel->meter_bell, 1);
    bell_wait(&memgc_process.channel->meter_bell, 1, monotonic_ns() + LAST_READING_PATIENCE_NS);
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
