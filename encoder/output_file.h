/* The file that a trace is written to. It grows by whole packets, so it can be read at any time. */
#ifndef ENCODER_OUTPUT_FILE_H
#define ENCODER_OUTPUT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct output_file {
    int descriptor;
    bool regular;
    dev_t device;
    ino_t inode;
    uint64_t bytes;
    char path[PATH_MAX]; /* absolute */
};

/* All of these return 0 or -errno. */

/* Opens and locks the file, makes it private to its owner, and leaves its contents for now. `flags`
 * may be O_EXCL, and the file is then open for reading too. -EBUSY says that another recorder has
 * it, and -EPERM that it is another user's and cannot be made private. */
int memgc_file_open(struct output_file *file, const char *path, int flags);
/* Creates the file of another process or image: FIRST.PID, or else FIRST.PID.2 and so on. It never
 * replaces one. -ESPIPE says that the first is a pipe or a device, and can have no siblings. */
int memgc_file_open_sibling(struct output_file *file, const struct output_file *first, pid_t pid);
int memgc_file_empty(struct output_file *file);

/* Resumes short writes, and raises no signal. */
int memgc_file_write(int descriptor, const void *data, size_t bytes);

/* A memgc_trace_output, whose context is the file. After a failure it leaves only whole packets. If
 * the program has closed the descriptor, it opens the file again, and writes nothing to whatever
 * has that number now. */
int memgc_file_append(void *context, const void *packet, size_t bytes);
int memgc_file_close(struct output_file *file);

/* As trace_lock_answer(). */
void memgc_file_answer(struct output_file *file, int64_t request);

#endif
