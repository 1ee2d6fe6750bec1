/* The events of a trace in a file or a pipe, plain or compressed. */
#ifndef TOOLS_INPUT_TRACE_FILE_H
#define TOOLS_INPUT_TRACE_FILE_H

#include <memgc/trace.h>

/* Whether the path is of a regular file that begins as a trace, compressed or not. */
bool trace_is_at(const char *path);

/* Raises the limit on open files as far as it goes, for a reader of many traces at once. */
void trace_files_allow_many(void);

enum trace_file_mode {
    TRACE_FILE_WHOLE,  /* reports its progress */
    TRACE_FILE_QUIET,  /* for a caller that is printing as it reads */
    TRACE_FILE_FOLLOW, /* quiet, and the end of the file is only the end so far */
};

/* Hears what the user should be told. A message is one line that names the file, in any bytes. */
struct trace_listener {
    void (*problem)(void *context, bool is_error, const char *message);
    /* Now and then in a long read, and with a NULL name at its end. A pipe's `size` is 0. */
    void (*progress)(void *context, const char *name, double bytes, double size); /* may be NULL */
    void *context;
};

/* For a first look at files whose problems are told when they are read. */
extern const struct trace_listener trace_no_listener;

/* "-" is standard input. Returns NULL after telling the listener, which must outlive the file. */
struct trace_file *trace_file_open(const char *path, enum trace_file_mode mode,
                                   const struct trace_listener *listener);

/* The next event, or NULL if there is none. */
const struct memgc_trace_event *trace_file_next(struct trace_file *file);
/* After NULL: whether to try again later. Only a file that is followed says so. */
bool trace_file_may_grow(const struct trace_file *file);
/* Nobody is writing: from now on the end of the file is its end. */
void trace_file_stop_following(struct trace_file *file);

/* From best to worst. */
enum trace_outcome {
    TRACE_READ,       /* whole, or up to a cut */
    TRACE_DAMAGED,    /* show what was read, and exit with EXIT_FAILURE */
    TRACE_UNREADABLE, /* there is nothing to show */
};

/* After NULL: whether the trace was whole, and has been read to its end. */
bool trace_file_is_whole(const struct trace_file *file);

/* Tells the listener what was wrong with the file, if anything was. */
enum trace_outcome trace_file_close(struct trace_file *file);

#endif
