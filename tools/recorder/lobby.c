#include "tools/recorder/lobby.h"

#include "base/clock.h"

#include <errno.h>
#include <unistd.h>

enum { RETRY_MS = 20 };

/* A guest that has said nothing for so long gives up its seat if another needs it. */
#define SILENCE_NS (2 * NS_PER_SECOND)

static void dismiss(struct lobby *lobby, struct guest *guest)
{
    int error;
    if (guest->welcomed &&
        recv(guest->connection, &error, sizeof error, MSG_DONTWAIT) == sizeof error)
        lobby->lose(lobby->context, error);
    close(guest->connection);
    memmove(guest, guest + 1, (lobby->guests + --lobby->count - guest) * sizeof *guest);
}

/* The guest who should make room, or LOBBY_SEATS if none may yet. */
static size_t find_leaver(const struct lobby *lobby)
{
    for (size_t i = 0; i < lobby->count; i++)
        if (lobby->guests[i].welcomed)
            return i;
    return monotonic_ns() - lobby->guests[0].since_ns > SILENCE_NS ? 0 : LOBBY_SEATS;
}

static bool has_room(const struct lobby *lobby)
{
    return lobby->count < LOBBY_SEATS || find_leaver(lobby) < LOBBY_SEATS;
}

static void hear(struct lobby *lobby, struct guest *guest)
{
    struct hello hello = {0};
    ssize_t bytes = recv(guest->connection, &hello, sizeof hello, 0);
    if (bytes < 0 && errno == EAGAIN)
        return;
    hello.executable[sizeof hello.executable - 1] = '\0';
    bool invited =
        bytes >= (ssize_t)offsetof(struct hello, executable) &&
        memcmp(hello.secret, lobby->job->invitation.hello_secret, sizeof hello.secret) == 0;
    if (invited && hello.version != HANDSHAKE_VERSION)
        lobby->lose(lobby->context, -EPROTONOSUPPORT);
    else if (invited)
        guest->welcomed = lobby->admit(lobby->context, guest->pid, &hello, guest->connection);
    if (!guest->welcomed)
        dismiss(lobby, guest);
}

static void make_room(struct lobby *lobby)
{
    struct guest *leaver = &lobby->guests[find_leaver(lobby)];
    if (!leaver->welcomed)
        lobby->lose(lobby->context, -ETIME);
    dismiss(lobby, leaver);
}

static void seat_guest(struct lobby *lobby)
{
    if (lobby->count == LOBBY_SEATS)
        make_room(lobby);
    int connection = accept4(lobby->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0) {
        if (connection >= 0)
            close(connection);
        if (lobby->count > 0 && find_leaver(lobby) < LOBBY_SEATS)
            make_room(lobby);
        else
            poll(NULL, 0, RETRY_MS); /* for descriptors to become free */
        return;
    }
    struct guest *guest = &lobby->guests[lobby->count++];
    *guest = (struct guest){.connection = connection, .pid = peer.pid, .since_ns = monotonic_ns()};
    hear(lobby, guest);
}

int lobby_prepare(const struct lobby *lobby, struct pollfd watches[static LOBBY_WATCHES])
{
    for (size_t i = 0; i < LOBBY_SEATS; i++) {
        bool silent = i < lobby->count && !lobby->guests[i].welcomed;
        watches[i] = (struct pollfd){silent ? lobby->guests[i].connection : -1, POLLIN, 0};
    }
    bool open = has_room(lobby);
    watches[LOBBY_SEATS] = (struct pollfd){open ? lobby->listener : -1, POLLIN, 0};
    return open ? -1 : RETRY_MS;
}

void lobby_serve(struct lobby *lobby, const struct pollfd watches[static LOBBY_WATCHES])
{
    /* By descriptor, since guests move up when one leaves. */
    for (size_t seat = 0; seat < LOBBY_SEATS; seat++)
        for (size_t i = 0; watches[seat].revents && i < lobby->count; i++)
            if (lobby->guests[i].connection == watches[seat].fd)
                hear(lobby, &lobby->guests[i]);
    if (watches[LOBBY_SEATS].revents && has_room(lobby))
        seat_guest(lobby);
}

void lobby_see_off(struct lobby *lobby, pid_t pid)
{
    for (size_t i = lobby->count; i-- > 0;)
        if (lobby->guests[i].pid == pid && lobby->guests[i].welcomed)
            dismiss(lobby, &lobby->guests[i]);
}

void lobby_close(struct lobby *lobby)
{
    while (lobby->count > 0)
        dismiss(lobby, lobby->guests);
    close(lobby->listener);
    lobby->listener = -1;
}
