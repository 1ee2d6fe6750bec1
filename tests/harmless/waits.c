/* Every family of blocking call ends as it does alone, and when it does. */
#include "base/clock.h"
#include "tests/harmless/behaviour.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static struct timespec timeout;

static struct timespec *fresh_timeout(void)
{
    static _Thread_local struct timespec copy;
    copy = timespec_of(wait_ms * UINT64_C(1000000));
    return &copy;
}

static void wait_in_epoll(void)
{
    struct epoll_event event;
    int poller = MUST(epoll_create1(0));
    SAW_WAIT(epoll_wait(poller, &event, 1, wait_ms));
    close(poller);
}

static void wait_in_epoll_with_mask(void)
{
    struct epoll_event event;
    sigset_t all;
    sigfillset(&all);
    int poller = MUST(epoll_create1(0));
    SAW_WAIT(epoll_pwait2(poller, &event, 1, fresh_timeout(), &all));
    close(poller);
}

static void wait_in_poll(void)
{
    SAW_WAIT(poll(NULL, 0, wait_ms));
}

static void wait_in_select(void)
{
    SAW_WAIT(pselect(0, NULL, NULL, NULL, fresh_timeout(), NULL));
}

static void wait_in_sleep(void)
{
    SAW_WAIT(nanosleep(fresh_timeout(), NULL));
}

static void wait_for_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    SAW_WAIT(sigtimedwait(&none, NULL, fresh_timeout()));
}

static void wait_in_futex(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    struct timespec end = timespec_of(monotonic_ns() + wait_ms * UINT64_C(1000000));
    SAW(sem_clockwait(&never, CLOCK_MONOTONIC, &end));
}

static int socket_with_timeout(int descriptor)
{
    struct timeval limit = {wait_ms / 1000, wait_ms % 1000 * 1000L};
    MUST(setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
    return descriptor;
}

static void wait_on_socket(void)
{
    int ends[2];
    char byte;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    SAW_WAIT(recv(socket_with_timeout(ends[0]), &byte, 1, 0));
    close(ends[0]);
    close(ends[1]);
}

static void wait_for_connection(void)
{
    int listener = socket_with_timeout(MUST(socket(AF_UNIX, SOCK_STREAM, 0)));
    MUST(bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
    MUST(listen(listener, 1));
    SAW_WAIT(accept(listener, NULL, NULL));
    close(listener);
}

/* clang-format off */
BEHAVIOUR(epoll_wait, ORDINARY) { wait_in_epoll(); }
BEHAVIOUR(poll, ORDINARY) { wait_in_poll(); }
BEHAVIOUR(sigtimedwait, ORDINARY) { wait_for_signal(); }
BEHAVIOUR(socket_timeout, ORDINARY) { wait_on_socket(); }
/* clang-format on */

/* As in a container, whose filter memgc does not share. */
BEHAVIOUR(socket_timeout_under_a_filter, MAY_REFUSE_ATTACH | MAY_REFUSE_SNAPSHOT)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (is_first_step) {
        MUST(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
        MUST(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}));
    }
    wait_on_socket();
}

BEHAVIOUR(threads_in_every_wait, ORDINARY)
{
    static void (*const waits[])(void) = {
        wait_in_epoll,   wait_in_epoll_with_mask, wait_in_poll,   wait_in_select,
        wait_for_signal, wait_in_futex,           wait_on_socket, wait_for_connection,
    };
    for (size_t i = 0; is_first_step && i < sizeof waits / sizeof *waits; i++)
        repeat_in_thread(waits[i]);
    wait_in_sleep();
}

BEHAVIOUR(system_v_semaphore, ORDINARY)
{
    int set = MUST(semget(IPC_PRIVATE, 1, 0600));
    SAW_WAIT(semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, fresh_timeout()));
    semctl(set, 0, IPC_RMID);
}

BEHAVIOUR(io_getevents, ORDINARY)
{
    static aio_context_t context;
    if (is_first_step && syscall(SYS_io_setup, 1L, &context) != 0)
        skip("the kernel refuses io_setup");
    struct io_event event;
    SAW_WAIT(syscall(SYS_io_getevents, context, 1L, 1L, &event, fresh_timeout()));
}

/* A call that is made in line may count on all its registers but the result's. */
BEHAVIOUR(inline_epoll_wait, ORDINARY)
{
    static int poller;
    if (is_first_step)
        poller = MUST(epoll_create1(0));
    struct epoll_event event;
    long result = SYS_epoll_wait, most = 1;
    begin_wait();
    register long limit __asm__("r10") = wait_ms;
    __asm__ volatile("syscall"
                     : "+a"(result), "+d"(most), "+r"(limit)
                     : "D"((long)poller), "S"(&event)
                     : "rcx", "r11", "memory");
    bool is_kept = limit == wait_ms && most == 1;
    end_wait("epoll_wait", result);
    saw("registers kept: %d", is_kept);
}

static void open_fifo_slowly(void)
{
    usleep(wait_ms * 1000);
    close(open("fifo", O_WRONLY));
}

BEHAVIOUR(opening_a_fifo, ORDINARY)
{
    if (is_first_step) {
        unlink("fifo");
        MUST(mkfifo("fifo", 0600));
        repeat_in_child(open_fifo_slowly);
    }
    SAW(close(open("fifo", O_RDONLY)));
}

static struct ring {
    int descriptor;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *entries;
} ring;

static _Atomic unsigned *ring_word(unsigned offset)
{
    return (_Atomic unsigned *)(ring.queues + offset);
}

static void set_up_ring(void)
{
    ring.descriptor = (int)syscall(SYS_io_uring_setup, 2L, &ring.layout);
    if (ring.descriptor < 0 || !(ring.layout.features & IORING_FEAT_EXT_ARG))
        skip("the kernel refuses io_uring");
    int access = PROT_READ | PROT_WRITE;
    ring.queues = mmap(NULL, 4096, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQ_RING);
    ring.entries = mmap(NULL, 4096, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQES);
}

/* Submits one entry, and waits for `least` completions. Notes how many there are. */
static void use_ring(struct io_uring_sqe entry, long least, const struct timespec *limit)
{
    ring.entries[0] = entry;
    ++*ring_word(ring.layout.sq_off.tail);
    struct io_uring_getevents_arg extra = {.ts = (uintptr_t)limit};
    long flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    SAW_WAIT(syscall(SYS_io_uring_enter, ring.descriptor, 1L, least, flags, &extra, sizeof extra));
    unsigned tail = *ring_word(ring.layout.cq_off.tail);
    saw("completions: %u", tail - *ring_word(ring.layout.cq_off.head));
    *ring_word(ring.layout.cq_off.head) = tail;
}

BEHAVIOUR(io_uring, ORDINARY)
{
    if (is_first_step)
        set_up_ring();
    timeout = *fresh_timeout();
    struct io_uring_sqe timer = {
        .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&timeout, .len = 1};
    use_ring(timer, 1, NULL);
    /* This one is done by a worker of the kernel's, which is listed among the threads. */
    use_ring((struct io_uring_sqe){.opcode = IORING_OP_NOP, .flags = IOSQE_ASYNC}, 2, &timeout);
}
