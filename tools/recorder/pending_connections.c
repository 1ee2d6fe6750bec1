#include "tools/recorder/pending_connections.h"

#include "base/clock.h"

#include <errno.h>
#include <unistd.h>

enum { RETRY_MS = 20 };

/* A peer that has sent no hello for so long is closed if another needs its slot. */
#define HELLO_TIMEOUT_NS (2 * NS_PER_SECOND)

static void close_peer(struct pending_connections *pending, struct peer *peer)
{
    int error;
    if (peer->welcomed &&
        recv(peer->connection, &error, sizeof error, MSG_DONTWAIT) == sizeof error)
        pending->lose(pending->context, peer->pid, error);
    close(peer->connection);
    memmove(peer, peer + 1, (pending->peers + --pending->count - peer) * sizeof *peer);
}

/* The peer to close when a slot is needed, or PENDING_MOST if none may be closed yet. */
static size_t find_closable(const struct pending_connections *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        if (pending->peers[i].welcomed)
            return i;
    return monotonic_ns() - pending->peers[0].since_ns > HELLO_TIMEOUT_NS ? 0 : PENDING_MOST;
}

static bool has_room(const struct pending_connections *pending)
{
    return pending->count < PENDING_MOST || find_closable(pending) < PENDING_MOST;
}

static void read_hello(struct pending_connections *pending, struct peer *peer)
{
    struct hello hello = {0};
    ssize_t bytes = recv(peer->connection, &hello, sizeof hello, 0);
    if (bytes < 0 && errno == EAGAIN)
        return;
    hello.executable[sizeof hello.executable - 1] = '\0';
    bool invited =
        bytes >= (ssize_t)offsetof(struct hello, executable) &&
        memcmp(hello.secret, pending->job->invitation.hello_secret, sizeof hello.secret) == 0;
    if (invited && hello.version != HANDSHAKE_VERSION)
        pending->lose(pending->context, peer->pid, -EPROTONOSUPPORT);
    else if (invited)
        peer->welcomed = pending->admit(pending->context, peer->pid, &hello, peer->connection);
    if (!peer->welcomed)
        close_peer(pending, peer);
}

static void make_room(struct pending_connections *pending)
{
    struct peer *closable = &pending->peers[find_closable(pending)];
    if (!closable->welcomed)
        pending->lose(pending->context, closable->pid, -ETIME);
    close_peer(pending, closable);
}

static void accept_peer(struct pending_connections *pending)
{
    if (pending->count == PENDING_MOST)
        make_room(pending);
    int connection = accept4(pending->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred credentials;
    socklen_t bytes = sizeof credentials;
    if (connection < 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &bytes) != 0) {
        if (connection >= 0)
            close(connection);
        if (pending->count > 0 && find_closable(pending) < PENDING_MOST)
            make_room(pending);
        else
            poll(NULL, 0, RETRY_MS); /* for descriptors to become free */
        return;
    }
    struct peer *peer = &pending->peers[pending->count++];
    *peer =
        (struct peer){.connection = connection, .pid = credentials.pid, .since_ns = monotonic_ns()};
    read_hello(pending, peer);
}

int pending_prepare(const struct pending_connections *pending,
                    struct pollfd watches[static PENDING_WATCHES])
{
    for (size_t i = 0; i < PENDING_MOST; i++) {
        bool silent = i < pending->count && !pending->peers[i].welcomed;
        watches[i] = (struct pollfd){silent ? pending->peers[i].connection : -1, POLLIN, 0};
    }
    bool open = has_room(pending);
    watches[PENDING_MOST] = (struct pollfd){open ? pending->listener : -1, POLLIN, 0};
    return open ? -1 : RETRY_MS;
}

void pending_serve(struct pending_connections *pending,
                   const struct pollfd watches[static PENDING_WATCHES])
{
    /* By descriptor, since peers move up when one leaves. */
    for (size_t slot = 0; slot < PENDING_MOST; slot++)
        for (size_t i = 0; watches[slot].revents && i < pending->count; i++)
            if (pending->peers[i].connection == watches[slot].fd)
                read_hello(pending, &pending->peers[i]);
    if (watches[PENDING_MOST].revents && has_room(pending))
        accept_peer(pending);
}

void pending_close_process(struct pending_connections *pending, pid_t pid)
{
    for (size_t i = pending->count; i-- > 0;)
        if (pending->peers[i].pid == pid && pending->peers[i].welcomed)
            close_peer(pending, &pending->peers[i]);
}

void pending_close(struct pending_connections *pending)
{
    while (pending->count > 0)
        close_peer(pending, pending->peers);
    close(pending->listener);
    pending->listener = -1;
}
