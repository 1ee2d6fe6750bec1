/* A long read or write moves all its bytes, each once and in order. */
#include "tests/harmless/behaviour.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 20, PIECE_BYTES = 64 * 1024, PAUSE_US = 500 };

static char block[BLOCK_BYTES], received[BLOCK_BYTES];
static int ends[2];

static void fill_block(void)
{
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] = (char)(i % 251);
}

/* If the bytes are wrong, the peer's end shows in the program as a broken pipe. */
static void read_slowly(void)
{
    static size_t at;
    close(ends[1]);
    ssize_t bytes =
        read(ends[0], received, BLOCK_BYTES - at < PIECE_BYTES ? BLOCK_BYTES - at : PIECE_BYTES);
    if (bytes <= 0 || memcmp(received, block + at, bytes) != 0)
        _exit(EXIT_FAILURE);
    at = (at + bytes) % BLOCK_BYTES;
    usleep(PAUSE_US);
}

static void write_slowly(void)
{
    for (size_t at = 0; at < BLOCK_BYTES; at += PIECE_BYTES) {
        if (write(ends[0], block + at, PIECE_BYTES) != PIECE_BYTES)
            _exit(EXIT_FAILURE);
        usleep(PAUSE_US);
    }
}

static void connect_peer(bool by_socket, void (*peer)(void))
{
    if (!is_first_step)
        return;
    fill_block();
    MUST(by_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends));
    repeat_in_child(peer);
    close(ends[0]);
}

static struct iovec *in_three_pieces(char *bytes)
{
    static struct iovec pieces[3];
    pieces[0] = (struct iovec){bytes, 300000};
    pieces[1] = (struct iovec){bytes + 300000, 400000};
    pieces[2] = (struct iovec){bytes + 700000, BLOCK_BYTES - 700000};
    return pieces;
}

BEHAVIOUR(writes_to_a_pipe, ORDINARY)
{
    connect_peer(false, read_slowly);
    SAW(write(ends[1], block, BLOCK_BYTES));
    SAW(writev(ends[1], in_three_pieces(block), 3));
}

BEHAVIOUR(sends_to_a_socket, ORDINARY)
{
    static int file;
    connect_peer(true, read_slowly);
    if (is_first_step) {
        file = MUST(open("block", O_RDWR | O_CREAT | O_TRUNC, 0600));
        MUST(write(file, block, BLOCK_BYTES));
    }
    SAW(send(ends[1], block, BLOCK_BYTES, 0));
    SAW(sendmsg(ends[1], &(struct msghdr){.msg_iov = in_three_pieces(block), .msg_iovlen = 3}, 0));
    SAW(sendfile(ends[1], file, &(off_t){0}, BLOCK_BYTES));
}

BEHAVIOUR(receives_all, ORDINARY)
{
    connect_peer(true, write_slowly);
    struct msghdr message = {.msg_iov = in_three_pieces(received), .msg_iovlen = 3};
    SAW(recv(ends[1], memset(received, 0, BLOCK_BYTES), BLOCK_BYTES, MSG_WAITALL));
    SAW(memcmp(received, block, BLOCK_BYTES) == 0);
    memset(received, 0, BLOCK_BYTES);
    SAW(recvmsg(ends[1], &message, MSG_WAITALL));
    SAW(memcmp(received, block, BLOCK_BYTES) == 0);
}

/* These keep the thread running inside the kernel. */
BEHAVIOUR(reads_from_devices, ORDINARY)
{
    int noise = MUST(open("/dev/urandom", O_RDONLY)), zeros = MUST(open("/dev/zero", O_RDONLY));
    SAW(read(noise, received, BLOCK_BYTES));
    SAW(getrandom(received, BLOCK_BYTES, 0));
    SAW(readv(zeros, in_three_pieces(received), 3));
    close(noise);
    close(zeros);
}

static void write_to_disk(void)
{
    int file = MUST(open("journal", O_WRONLY | O_CREAT, 0600));
    SAW(pwrite(file, block, PIECE_BYTES, 0));
    SAW(fsync(file));
    close(file);
    usleep(PAUSE_US);
}

/* One thread or another is nearly always in an uninterruptible wait. */
BEHAVIOUR(threads_that_wait_for_a_disk, ORDINARY)
{
    for (int i = 0; is_first_step && i < 4; i++)
        repeat_in_thread(write_to_disk);
    SAW(usleep(10000));
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* What is short by itself stays so, and does not block. */
BEHAVIOUR(short_counts, ORDINARY)
{
    MUST(pipe(ends));
    SAW(write(ends[1], block, 10));
    SAW(read(ends[0], received, 100));
    MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                   NULL));
    struct timeval period = {.tv_usec = 20000};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    SAW(write(ends[1], block, BLOCK_BYTES));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    close(ends[0]);
    close(ends[1]);
}
