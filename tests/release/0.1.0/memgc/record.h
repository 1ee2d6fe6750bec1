/* Records a trace from inside a program, and adds to one that `memgc record` is making.
 *
 * A process has one trace at a time. It holds the blocks of every libmemgc heap, those announced
 * here and, under `memgc record`, those of malloc(). While nothing records, these calls cost a few
 * instructions and do no harm, so they can stay in a release.
 *
 * Errors are negated errno values, and errno is kept. Threads: any. Signal-safe: no.
 * See memgc-record(3).
 */
#ifndef MEMGC_RECORD_H
#define MEMGC_RECORD_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct memgc_record_options {
    size_t size; /* sizeof(struct memgc_record_options) */
    double rate; /* samples per word, up to 1; 0 stands for 1e-4 */
};

/* Starts a trace in the file `path`, which is replaced. `options` may be NULL.
 * Returns 0; -EALREADY if this process is being recorded; -EBUSY if another is writing that file;
 * -EINVAL for bad options; or the error from opening or writing the file. */
int memgc_record_start(const char *path, const struct memgc_record_options *options);

/* Ends the trace, and any pause. Returns 0; -ENOTCONN if this process has started none; or the
 * error that cut the trace short, such as -ENOSPC. */
int memgc_record_stop(void);

/* Between these, no thread's allocations are recorded. The deaths of recorded blocks still are. */
void memgc_record_pause(void);
void memgc_record_resume(void);

/* Announces a block from an arena or a pool of the program's own, before its address reaches
 * another thread. The caller is its site. `type` may be NULL, and is copied. */
void memgc_record_alloc(const void *block, size_t bytes, const char *type);

/* Announces a block's end, before its memory is used again. */
void memgc_record_free(const void *block);

/* The same for every block that begins in a range, as when an arena is reset. It takes time in
 * proportion to the number of live samples. */
void memgc_record_free_range(const void *start, size_t bytes);

/* Tags this thread's later allocations; a NULL value removes the key. Both strings are copied.
 * Returns 0; -EINVAL for an empty key; or -E2BIG, with nothing changed, if the thread's labels
 * would be more than 16, or take more than 256 bytes with their NULs. */
int memgc_record_label(const char *key, const char *value);

/* Asks each libmemgc heap for the paths from its roots to its sampled blocks, which `memgc why`
 * shows. A heap answers at its next allocation or collection.
 * Returns 0, or -ENOTCONN if nothing is recording. */
int memgc_record_snapshot(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
