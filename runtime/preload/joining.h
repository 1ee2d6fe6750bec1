/* Joining and leaving `memgc record` in mid-life. The callers exclude each other. */
#ifndef RUNTIME_PRELOAD_JOINING_H
#define RUNTIME_PRELOAD_JOINING_H

#include "channel/handshake.h"

/* Returns 0 or -errno. */
int joining_accept(const struct invitation *offered);

/* Does nothing if the process has joined another recorder since. */
void joining_leave(const struct invitation *offered);

/* That of the present recording. */
const struct invitation *joining_invitation(void);

#endif
