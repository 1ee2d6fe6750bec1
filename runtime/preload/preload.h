/* What the files of the preloaded library share. */
#ifndef RUNTIME_PRELOAD_PRELOAD_H
#define RUNTIME_PRELOAD_PRELOAD_H

#include "channel/handshake.h"
#include "channel/heap_directory.h"

#include <link.h>

/* Starts the adapters, but for those that the mask or the environment turns off. */
void adapters_start(uint32_t disabled);
/* The mask of those that it left off. */
uint32_t adapters_disabled(void);

/* From now on, and for those opened already, tells the adapters of each module that dlopen()
 * brings. Puts them in front of one that was opened with RTLD_DEEPBIND. Called once. */
void dlopen_hook_start(void);

/* On attaching: gives entries_add() the functions of libc that this folder has hooks for. */
void libc_entries_list(void);

/* This library's memory stays after an attach, so it goes on taking the calls of mlockall(). Call
 * this in exports_with_modules_locked(). */
void memory_locks_stay(void);

/* Joining and leaving `memgc record` while the process runs. The callers exclude each other. */

/* Returns 0 or -errno. */
int joining_accept(const struct invitation *offered);

/* Does nothing if the process has joined another recorder since. */
void joining_leave(const struct invitation *offered);

/* What the library makes system calls for. */
enum call_purpose {
    PURPOSE_SAMPLES = 1 << 0,
    PURPOSE_FORK = 1 << 1,    /* for the child to join */
    PURPOSE_EXEC = 1 << 2,    /* for a new program to join */
    PURPOSE_STALL = 1 << 3,   /* to tell other processes that the recorder stands still */
    PURPOSE_WARNING = 1 << 4, /* to say that it has died */
    PURPOSE_SIGNALS = 1 << 5, /* to find out which are ignored */
    PURPOSE_ANY = (1 << 6) - 1,
};

/* From now on, makes no call for those purposes. Without samples, the trace ends here. */
void joining_forbid(unsigned purposes);
bool joining_allows(enum call_purpose purpose);

/* The invitation of the present recording. */
const struct invitation *joining_invitation(void);

/* Where a search from outside finds the heaps. Filled in once the adapters have started. */
extern __attribute__((visibility("hidden"))) struct heap_directory snapshots_directory;

/* Tells a channel that has just been mapped where to look. Changes errno. */
void snapshots_publish(void);

/* As the process ends: if the recorder wants a snapshot, waits until the process has been copied.
 * Safe in a signal handler. */
void snapshots_await_last(void);

/* After an attach: has that wait come before the destructors that the program has by now. */
void snapshots_watch_attached_exit(void);

#endif
