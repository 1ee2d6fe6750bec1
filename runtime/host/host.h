/* The host of a process's recording: the sink, and the controls behind the public functions.
 *
 * Both libmemgc-record and the preloaded library contain a host. Where a process has both, the
 * first calls the second's through this table, so that there is one sink and one trace. The two may
 * be of different releases: members are only added, at the end.
 */
#ifndef RUNTIME_HOST_HOST_H
#define RUNTIME_HOST_HOST_H

#include "runtime/sink.h"

struct record_host {
    size_t size;
    const struct sink *sink;
    /* With `unattended`, a failure is printed, since nobody will ask for it. */
    int (*start)(const char *path, double rate, bool unattended);
    int (*stop)(void);
    void (*pause)(bool paused);
    int (*label)(const char *key, const char *value);
    int (*snapshot)(void);
};

/* The host in this module. */
extern const struct record_host memgc_host;

/* The preloaded library's, which only that defines. */
__attribute__((visibility("default"))) const struct record_host *memgc_record_host_1(void);

/* The one that this process uses. In libmemgc-record only. */
const struct record_host *memgc_host_in_use(void);

/* Notes which file standard error is. */
void memgc_warning_prepare(void);

/* Prints a line on standard error, unless the program has put another file in its place. It takes
 * none of stdio's locks. */
void memgc_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
