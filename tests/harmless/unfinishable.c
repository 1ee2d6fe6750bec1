/* Calls that cannot be finished after a stop. In each row a thread waits in one for the whole run.
 */
#include "tests/harmless/behaviour.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

enum { HOUR_SECONDS = 3600, SENT_BYTES = 10, WANTED_BYTES = 100 };

static char block[1 << 20];
static int ends[2];
static _Atomic pid_t waiter;

static void *make_call(void *call)
{
    waiter = gettid();
    saw_result("the call", ((long (*)(void))call)());
    return NULL;
}

static bool is_waiter_in(long number)
{
    char path[64], text[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", waiter);
    int file = MUST(open(path, O_RDONLY));
    MUST(read(file, text, sizeof text - 1));
    close(file);
    return text[0] != 'r' && strtol(text, NULL, 10) == number;
}

static void wait_in(long number, void (*prepare)(void), long (*call)(void))
{
    if (is_first_step) {
        prepare();
        MUST(-pthread_create(&(pthread_t){0}, NULL, make_call, (void *)call));
        while (!waiter || !is_waiter_in(number))
            usleep(1000);
    }
    SAW(usleep(10000));
}

static void connect_by_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t bytes = sizeof address;
    int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int)));
    MUST(bind(listener, (struct sockaddr *)&address, bytes));
    MUST(listen(listener, 1));
    MUST(getsockname(listener, (struct sockaddr *)&address, &bytes));
    ends[0] = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)));
    MUST(connect(ends[0], (struct sockaddr *)&address, bytes));
    ends[1] = MUST(accept(listener, NULL, NULL));
}

static void send_too_little(void)
{
    connect_by_tcp();
    MUST(write(ends[1], block, SENT_BYTES));
}

static void set_low_water_mark(void)
{
    send_too_little();
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){WANTED_BYTES}, sizeof(int)));
}

static void set_timeouts(void)
{
    struct timeval hour = {.tv_sec = HOUR_SECONDS};
    connect_by_tcp();
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour));
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &hour, sizeof hour));
}

static void set_timeouts_and_a_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    set_timeouts();
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    MUST(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}));
}

static void set_linger(void)
{
    struct linger linger = {1, HOUR_SECONDS};
    connect_by_tcp();
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
    /* Far more than the peer has room for. */
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){sizeof block}, sizeof(int)));
    MUST(send(ends[0], block, sizeof block, MSG_DONTWAIT));
}

static void set_terminal_minimum(void)
{
    struct termios settings;
    ends[1] = MUST(posix_openpt(O_RDWR | O_NOCTTY));
    MUST(unlockpt(ends[1]));
    ends[0] = MUST(open(ptsname(ends[1]), O_RDWR | O_NOCTTY));
    MUST(tcgetattr(ends[0], &settings));
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 2 * SENT_BYTES;
    MUST(tcsetattr(ends[0], TCSANOW, &settings));
    MUST(write(ends[1], block, SENT_BYTES));
}

static long splice_to_pipe(void)
{
    int pipe_ends[2];
    MUST(pipe(pipe_ends));
    return splice(ends[0], NULL, pipe_ends[1], NULL, WANTED_BYTES, 0);
}

/* clang-format off */
static long close_socket(void) { return close(ends[0]); }
static long read_some(void) { return read(ends[0], block, WANTED_BYTES); }
static long peek_at_all(void) { return recv(ends[0], block, WANTED_BYTES, MSG_PEEK | MSG_WAITALL); }
static long write_much(void) { return write(ends[0], block, sizeof block); }

#define WAITING(name, ...) BEHAVIOUR(name, MUST_NOT_BE_STOPPED) { wait_in(__VA_ARGS__); }
WAITING(close_that_lingers, SYS_close, set_linger, close_socket)
WAITING(read_below_the_low_water_mark, SYS_read, set_low_water_mark, read_some)
WAITING(peek_that_waits_for_all, SYS_recvfrom, send_too_little, peek_at_all)
WAITING(read_below_a_terminal_minimum, SYS_read, set_terminal_minimum, read_some)
WAITING(long_write_with_a_timeout, SYS_write, set_timeouts, write_much)
WAITING(splice_with_a_timeout, SYS_splice, set_timeouts, splice_to_pipe)
/* clang-format on */

/* Only a memgc that can read the filter stops this. */
BEHAVIOUR(long_socket_timeout_under_a_filter, MAY_REFUSE_ATTACH | MAY_REFUSE_SNAPSHOT)
{
    wait_in(SYS_read, set_timeouts_and_a_filter, read_some);
}
