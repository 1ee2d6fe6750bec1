/* The connections of processes that are joining. Only a few are open at a time: the rest wait in
 * the listener's queue, where they take no descriptor of ours. */
#ifndef TOOLS_RECORDER_LOBBY_H
#define TOOLS_RECORDER_LOBBY_H

#include "tools/recorder/job.h"

#include <poll.h>

enum { LOBBY_SEATS = 8, LOBBY_WATCHES = LOBBY_SEATS + 1 };

/* Set the first group, and zero the rest. */
struct lobby {
    const struct job *job;
    int listener; /* -1 once the lobby is closed */
    /* Sends the process its welcome, or returns false. The connection stays the lobby's. */
    bool (*admit)(void *context, pid_t pid, const struct hello *hello, int connection);
    /* Hears of a process that will have no trace, and why, as -errno. */
    void (*lose)(void *context, int error);
    void *context;

    /* The oldest first. One that has been welcomed stays a while, as it may yet report a failure.
     */
    struct guest {
        int connection;
        pid_t pid;
        uint64_t since_ns;
        bool welcomed;
    } guests[LOBBY_SEATS];
    size_t count;
};

/* Returns how long poll() may wait, in milliseconds, or -1. */
int lobby_prepare(const struct lobby *lobby, struct pollfd watches[static LOBBY_WATCHES]);
void lobby_serve(struct lobby *lobby, const struct pollfd watches[static LOBBY_WATCHES]);

/* Hears the last of a process that has ended. */
void lobby_see_off(struct lobby *lobby, pid_t pid);
void lobby_close(struct lobby *lobby);

#endif
