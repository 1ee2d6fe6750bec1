/* The seam between the sources of events (the collector and the adapters) and the producer.
 *
 * A process has at most one sink, in libmemgc-record or in the library that `memgc record`
 * preloads. libmemgc finds it by the name of memgc_record_sink(), so a program linked with one
 * release may get the sink of another: members are only ever added, at the end of their struct, and
 * each struct begins with its size. Use a member that an earlier release lacked only if `size` is
 * at least SIZED_THROUGH() it (base/sized.h). Members beyond those that a reader knows are ignored.
 *
 * Every function may be called from any thread, also inside a collector's pause, keeps errno, and
 * does nothing while no trace is being recorded.
 */
#ifndef RUNTIME_SINK_H
#define RUNTIME_SINK_H

#include "trace/allocators.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Names a recorded block. 0 names none. A token from an earlier trace of this process, or from
 * before a fork, is ignored. */
typedef uint64_t sink_token;

enum sink_heap { SINK_MINOR, SINK_MAJOR, SINK_EXTERNAL };

struct sink_block {
    size_t size;
    uint64_t words; /* as requested, without a header */
    uint64_t samples;
    enum sink_heap heap;
    const char *type; /* may be NULL; copied */
    /* The return address into the allocating function. The stack is recorded from that frame
     * outwards, which leaves out the allocator's own frames. */
    const void *caller;
    enum allocator allocator;
};

/* One stop of the program, named for the largest kind of work that was done in it. */
enum sink_pause_kind { SINK_PAUSE_MINOR, SINK_PAUSE_SLICE, SINK_PAUSE_MAJOR };

struct sink_pause {
    size_t size;
    enum sink_pause_kind kind;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t duration_ns;
    uint64_t promoted_words;
    const char *cause;
};

/* What a collector or an allocator holds. The encoder adds up the latest figures of each owner. */
struct sink_usage {
    size_t size;
    const void *owner;
    uint64_t held_bytes; /* taken from the system and touched */
    uint64_t free_bytes; /* the part of that which holds no block */
};

struct sink {
    size_t size;

    /* Samples per word, or 0 while no allocation is wanted. */
    double (*rate)(void);
    /* Asks for `changed` to be called after each change of rate(), with no lock of the sink held.
     * Once for each source. */
    void (*watch_rate)(void (*changed)(void));

    /* Called by the allocating thread, before the block's address escapes. */
    sink_token (*allocate)(const struct sink_block *block);
    void (*promote)(sink_token token);
    /* Called before the block's memory can be used again. */
    void (*release)(sink_token token);

    /* Brackets the calling thread's time in a collector, so that CPU samples can be set apart. */
    void (*collecting)(bool inside);
    /* Called at the end of a pause, after its promotions, by the thread that reported those. */
    void (*pause)(const struct sink_pause *pause);
    void (*usage)(const struct sink_usage *usage);

    /* Counts the requests for root paths that have come from outside the process. */
    uint64_t (*path_requests)(void);
    /* A snapshot of one heap: paths_begin(), then path() for each recorded block of that heap, then
     * paths_end(). A path is text such as `root "sessions" → table.buckets → entry.next ×412`, of
     * less than SINK_PATH_BYTES; NULL says that no root reaches the block. */
    void (*paths_begin)(const void *owner);
    void (*path)(sink_token token, const char *path);
    void (*paths_end)(const void *owner);
};

enum { SINK_PATH_BYTES = 1024 };

/* How a sink that comes into a running process finds libmemgc, which may be linked in and stripped.
 * The module has an ELF note that holds the distance, in 32 bits, from there to a sink_adopter.
 * That never blocks for long. It returns false if the program is using a sink of its own, to
 * which a call with NULL goes back. */
#define SINK_NOTE_OWNER "mgc"
#define SINK_NOTE_TYPE 1
typedef bool sink_adopter(const struct sink *sink);

/* The process's sink, ready for use even if this is called before any constructor has run. */
__attribute__((visibility("default"))) const struct sink *memgc_record_sink(void);

#endif
