/* The file that a trace is written to.
 *
 * It grows by whole packets, so it can be read at any time. Locks on single bytes, which say
 * nothing of the data there, let other processes talk to its writer with no other right than to
 * read it:
 *
 *   FILE_LOCK_WRITER          written: a recorder has the file
 *   FILE_LOCK_ASKED + N       read: somebody wants root paths, and N is the time in microseconds
 *   FILE_LOCK_ANSWERED + N    written: the file holds a snapshot that was taken after request N
 */
#ifndef ENCODER_OUTPUT_FILE_H
#define ENCODER_OUTPUT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define FILE_LOCK_WRITER INT64_C(0)
#define FILE_LOCK_SPAN (INT64_C(1) << 60)
#define FILE_LOCK_ASKED FILE_LOCK_SPAN
#define FILE_LOCK_ANSWERED (2 * FILE_LOCK_SPAN)

struct trace_file {
    int descriptor;
    bool regular;
    dev_t device;
    ino_t inode;
    uint64_t bytes;
    char path[PATH_MAX]; /* absolute */
};

/* All of these return 0 or -errno. */

/* Opens and locks the file, and leaves its contents for now. `flags` may be O_EXCL. -EBUSY says
 * that another recorder has it. */
int memgc_file_open(struct trace_file *file, const char *path, int flags);
/* Creates the file of another process or image: FIRST.PID, or else FIRST.PID.2 and so on. It never
 * replaces one. -ESPIPE says that the first is a pipe or a device, and can have no siblings. */
int memgc_file_open_sibling(struct trace_file *file, const struct trace_file *first, pid_t pid);
int memgc_file_empty(struct trace_file *file);

/* Resumes short writes, and raises no signal. */
int memgc_file_write(int descriptor, const void *data, size_t bytes);

/* A memgc_trace_output, whose context is the file. After a failure it leaves only whole packets. If
 * the program has closed the descriptor, it opens the file again, and writes nothing to whatever
 * has that number now. */
int memgc_file_append(void *context, const void *packet, size_t bytes);
int memgc_file_close(struct trace_file *file);

/* The latest request for root paths, or `seen` if there is none after that. */
int64_t memgc_file_latest_request(struct trace_file *file, int64_t seen);
void memgc_file_answer(struct trace_file *file, int64_t request);

/* With F_OFD_SETLK, takes a lock. With F_OFD_GETLK, returns -EAGAIN if it could not be taken. */
int memgc_file_lock(int descriptor, int command, short type, int64_t start, int64_t bytes);

#endif
