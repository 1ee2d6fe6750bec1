/* The connections of processes that are joining. Only a few are open at a time: the rest wait in
 * the listener's queue, where they take no descriptor of ours. */
#ifndef TOOLS_RECORDER_PENDING_CONNECTIONS_H
#define TOOLS_RECORDER_PENDING_CONNECTIONS_H

#include "tools/recorder/job.h"

#include <poll.h>

enum { PENDING_MOST = 8, PENDING_WATCHES = PENDING_MOST + 1 };

/* Set the first group, and zero the rest. */
struct pending_connections {
    const struct job *job;
    int listener; /* -1 after pending_close() */
    /* Sends the process its welcome, or returns false. It leaves the connection open. */
    bool (*admit)(void *context, pid_t pid, const struct hello *hello, int connection);
    /* Is told of a process that will have no trace, and why, as -errno. */
    void (*lose)(void *context, pid_t pid, int error);
    void *context;

    /* The oldest first. A welcomed one stays a while, as it may yet report a failure. */
    struct peer {
        int connection;
        pid_t pid;
        uint64_t since_ns;
        bool welcomed;
    } peers[PENDING_MOST];
    size_t count;
};

/* Returns how long poll() may wait, in milliseconds, or -1. */
int pending_prepare(const struct pending_connections *pending,
                    struct pollfd watches[static PENDING_WATCHES]);
void pending_serve(struct pending_connections *pending,
                   const struct pollfd watches[static PENDING_WATCHES]);

/* Closes the connections of a process that has ended, after reading any failure that it sent. */
void pending_close_process(struct pending_connections *pending, pid_t pid);
void pending_close(struct pending_connections *pending);

#endif
