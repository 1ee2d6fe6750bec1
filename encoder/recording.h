/* One trace while it is made: a channel at one end, a file at the other, and what is measured from
 * outside. The recorder has one for each process; a process that records itself has its own. */
#ifndef ENCODER_RECORDING_H
#define ENCODER_RECORDING_H

#include "encoder/encoder.h"
#include "encoder/output_file.h"

#include <sys/utsname.h>

/* Start with zeros. Set `file`, and the hooks of `encoder`. */
struct recording {
    struct encoder encoder;
    struct output_file file;
    struct pool_reader reader;
    struct channel *channel;
    pid_t pid;

    /* The first event, and what it points to. */
    struct memgc_trace_info info;
    struct utsname system;
    char command[1024];

    uint64_t tick_due_ns;
    struct memgc_trace_usage usage; /* as last written */
    uint64_t dropped_samples;       /* likewise */
    uint64_t dropped_cpu_samples;   /* likewise */
    uint64_t usage_due_ns;          /* when that is written again, though it has not changed */

    /* Requests for root paths, as in trace/locks.h. */
    int64_t asked;
    bool wants_file;
    int64_t answered;
    uint64_t snapshots_when_asked;
    /* Set by an owner that searches the process's other heaps, and the last request that it is done
     * with. */
    bool searches_outside;
    int64_t searched;
};

struct recording_subject {
    pid_t pid;
    const char *executable;
    double rate;
};

/* Empties the file, and writes its first packet. Returns 0 or -errno, and in either case is to be
 * followed by memgc_recording_finish(). */
int memgc_recording_start(struct recording *recording, struct channel *channel,
                          const struct recording_subject *subject);

/* The same in two steps. The first looks at the process and needs no file. The subject's strings
 * must last until the second. */
void memgc_recording_prepare(struct recording *recording, struct channel *channel,
                             const struct recording_subject *subject);
int memgc_recording_begin(struct recording *recording);

/* Puts all that is encoded in the file. Returns 0, or the encoder's failure. */
int memgc_recording_flush(struct recording *recording);

/* Encodes the messages that have been committed, and returns how many there were. */
size_t memgc_recording_drain(struct recording *recording);

/* Reads the resident set; any thread may. Write it after the events that led to it. */
struct memgc_trace_usage memgc_recording_measure(const struct recording *recording);
void memgc_recording_write_usage(struct recording *recording, uint64_t time_ns,
                                 struct memgc_trace_usage usage);

/* Due at tick_due_ns, after a drain: puts all that is encoded in the file, and serves requests. */
void memgc_recording_tick(struct recording *recording, uint64_t now_ns);
/* When a tick that ended now would have the next; any thread may ask. */
uint64_t memgc_recording_next_tick_ns(const struct recording *recording);

/* 0, or the failure that has ended the trace, as -errno. */
int memgc_recording_error(const struct recording *recording);
/* What to tell the user of such a failure. */
const char *memgc_recording_strerror(int error);

/* Marks the trace as whole, unless the producers have abandoned it. Then releases it, and returns
 * 0 or the failure. */
int memgc_recording_finish(struct recording *recording, uint64_t end_ns);

#endif
