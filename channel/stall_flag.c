#include "channel/stall_flag.h"

#include "base/hash.h"

#include <stdalign.h>
#include <unistd.h>

/* The name depends on the secrets, so that a stranger cannot raise the flag first. */
static socklen_t flag_address(const struct invitation *invitation, struct sockaddr_un *address)
{
    socklen_t bytes = handshake_address(invitation, address);
    uint32_t digest = hash_bytes(invitation, sizeof *invitation);
    memcpy((char *)address + bytes, &digest, sizeof digest);
    return bytes + sizeof digest;
}

static void send_descriptor(int connection, int descriptor)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    struct msghdr header = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    sendmsg(connection, &header, MSG_NOSIGNAL);
}

void memgc_stall_flag_raise(const struct invitation *invitation)
{
    int flag = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (flag < 0)
        return;
    int recorder = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address;
    if (bind(flag, (struct sockaddr *)&address, flag_address(invitation, &address)) == 0 &&
        connect(recorder, (struct sockaddr *)&address, handshake_address(invitation, &address)) ==
            0)
        send_descriptor(recorder, flag);
    if (recorder >= 0)
        close(recorder);
    close(flag);
}

bool memgc_stall_flag_is_up(const struct invitation *invitation)
{
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    struct sockaddr_un address;
    bool is_up =
        connect(probe, (struct sockaddr *)&address, flag_address(invitation, &address)) == 0;
    close(probe);
    return is_up;
}
