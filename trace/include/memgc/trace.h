/* Reads and writes allocation traces: memtrace's formats 1 to 3, with memgc's extra records.
 *
 * A trace is a sequence of events, which a reader gives and a writer takes. The first is
 * MEMGC_TRACE_INFO. A kind's members never change, but kinds may be added: skip those that you do
 * not know.
 *
 * The library needs libc alone and does no input or output of its own. A reader or a writer belongs
 * to one thread at a time. Errors are negated errno values. See memgc-trace(3).
 */
#ifndef MEMGC_TRACE_H
#define MEMGC_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum {
    MEMGC_TRACE_MAX_DEPTH = 1 << 20, /* locations in a stack */
    MEMGC_TRACE_MAX_LABELS = 16,     /* on one allocation; a writer leaves off the rest */
    MEMGC_TRACE_MAX_TEXT = 4095,     /* bytes in a string, or in all labels; a writer cuts it */
};

/* A writer takes a NULL string as "". A reader gives NULL only where a comment says so. */

struct memgc_trace_info {
    double rate;        /* samples per word, from 0 to 1 */
    unsigned word_bits; /* 32 or 64 */
    uint64_t pid;
    uint64_t start_us; /* since the epoch */
    const char *executable;
    const char *host;
    const char *parameters; /* of the program's runtime */
    const char *context;    /* anything else */
    /* A reader sets these two, and a writer ignores them. */
    unsigned version;
    bool extended; /* memgc wrote it: it has checksums and extra records */
};

struct memgc_trace_frame {
    const char *function;
    const char *file;
    unsigned line; /* these three are clamped to 20, 8 and 10 bits */
    unsigned first_column;
    unsigned last_column;
};

struct memgc_trace_module {
    const char *path;
    const char *build_id; /* in hexadecimal; "" if it has none */
};

/* A place in the code. A writer defines it in the trace when a stack needs it, so one id must keep
 * one meaning. A reader's locations last as long as the reader. */
struct memgc_trace_location {
    uint64_t id; /* for a writer, from 1 to 2^61 - 1 */
    /* Outermost first: there are several where functions were inlined. A writer keeps the last 255.
     * Given none and a module, it writes one that is named like "libfoo.so+0x1234". */
    const struct memgc_trace_frame *frames;
    size_t frame_count;
    /* NULL, unless the frames are still to be looked up. `offset` is an address inside the calling
     * instruction, less the module's load bias. */
    const struct memgc_trace_module *module;
    uint64_t offset;
    size_t index; /* a reader numbers locations from 0, for tables of your own */
};

struct memgc_trace_stack {
    const struct memgc_trace_location *const *locations; /* outermost first */
    size_t depth;
    /* Outer frames are missing. A writer that cannot fit a stack in a packet cuts it too. */
    bool cut;
    /* Set by a reader: this many locations, or `depth` if that is less, are those of the previous
     * event of the same kind and domain. */
    size_t common_prefix;
};

struct memgc_trace_label {
    const char *key;
    const char *value;
};

enum memgc_trace_heap { MEMGC_TRACE_MINOR, MEMGC_TRACE_MAJOR, MEMGC_TRACE_EXTERNAL };

struct memgc_trace_allocation {
    uint64_t block; /* a writer ignores this, and numbers allocations from 0 */
    uint64_t words; /* without a header */
    uint64_t samples;
    enum memgc_trace_heap heap;
    bool has_header; /* one more word than `words` was open to sampling */
    struct memgc_trace_stack stack;
    uint64_t thread;  /* 0 if unknown */
    const char *type; /* NULL if unknown */
    const struct memgc_trace_label *labels;
    size_t label_count;
};

enum memgc_trace_pause_kind {
    MEMGC_TRACE_PAUSE_MINOR,
    MEMGC_TRACE_PAUSE_SLICE,
    MEMGC_TRACE_PAUSE_MAJOR,
};

/* Follows the promotions that were made in it. */
struct memgc_trace_pause {
    enum memgc_trace_pause_kind kind;
    uint64_t start_ns; /* since the trace began */
    uint64_t duration_ns;
    uint64_t promoted_words;
    uint64_t thread;
    const char *cause;
};

struct memgc_trace_thread {
    uint64_t id;
    const char *name;
};

struct memgc_trace_cpu_sample {
    struct memgc_trace_stack stack;
    uint64_t thread;
    uint64_t period_ns; /* the processor time that it stands for */
    bool in_collector;
};

/* The process's memory. The first three add up to its resident set. */
struct memgc_trace_usage {
    uint64_t anonymous_bytes;
    uint64_t file_bytes;
    uint64_t shared_bytes;
    uint64_t own_bytes;  /* the part of all that which is memgc's recorder's */
    uint64_t held_bytes; /* the part that collectors and allocators hold; 0 if none tells */
    uint64_t free_bytes; /* the part of held_bytes that holds no block */
};

/* What was lost since the last event of this kind. */
struct memgc_trace_drops {
    uint64_t samples; /* of allocations */
    uint64_t cpu_samples;
    uint64_t other_events;
};

struct memgc_trace_path {
    uint64_t block;
    const char *text; /* from a root to the block; NULL if no root reaches it */
};

/* Something known of the process, until a later fact has the same key. Skip unknown keys. */
struct memgc_trace_fact {
    const char *key;
    uint64_t number;
    const char *text;
};

/* What is left of a mapping. It has gone when `bytes` is 0. Skip one of an unknown number. */
struct memgc_trace_mapping_change {
    uint64_t mapping;
    uint64_t bytes;
    uint64_t resident_bytes; /* as last measured; 0 before that */
};

/* Traces hold these numbers. Skip a tally of an unknown kind. */
enum memgc_trace_tally_kind {
    /* Inside a snapshot: of all the blocks of its heap, sampled or not. */
    MEMGC_TRACE_TALLY_LIVE,      /* all that are in use */
    MEMGC_TRACE_TALLY_LOST,      /* those that no root reaches */
    MEMGC_TRACE_TALLY_UNREACHED, /* likewise, but they may be alive */
    MEMGC_TRACE_TALLY_HOLDER,    /* what it retains, with the blocks of the paths up to the next */
    MEMGC_TRACE_TALLY_TYPE,
    MEMGC_TRACE_TALLY_LOSS,    /* `remark`, unless it is "", says why they may be alive */
    MEMGC_TRACE_TALLY_UNTYPED, /* no figure: names a module that lacks debug information */

    /* After the snapshots of one instant: resident anonymous memory, and then its parts. */
    MEMGC_TRACE_TALLY_RESIDENT,
    MEMGC_TRACE_TALLY_HEAPS,
    MEMGC_TRACE_TALLY_FREE,
    MEMGC_TRACE_TALLY_STACKS,
    MEMGC_TRACE_TALLY_DATA,
    MEMGC_TRACE_TALLY_UNSEARCHED,
    MEMGC_TRACE_TALLY_UNSEARCHED_PART,
    MEMGC_TRACE_TALLY_SHARED, /* no part of that: resident pages of writable shared mappings */
};

/* An exact count that a snapshot has made. */
struct memgc_trace_tally {
    enum memgc_trace_tally_kind kind;
    const char *name; /* for a holder, what it adds to its parent's path */
    const char *remark;
    uint64_t bytes;
    uint64_t blocks;
    uint64_t structures; /* of a loss */
    /* The rest is for holders, which each snapshot numbers from 1. */
    uint64_t parent;        /* an earlier one, or 0 */
    uint64_t untyped_bytes; /* reached only through words of unknown type */
    bool is_guess;          /* the step is by a word that may be no pointer */
    bool is_shared;         /* the name lists several that hold the same memory */
};

enum memgc_trace_kind {
    /* memtrace's own. Each comment names the event's member. */
    MEMGC_TRACE_INFO,       /* info */
    MEMGC_TRACE_ALLOCATION, /* allocation */
    MEMGC_TRACE_PROMOTION,  /* block, which must be of the minor heap */
    MEMGC_TRACE_DEATH,      /* block */

    /* memgc's, which memtrace's readers pass over. */
    MEMGC_TRACE_PAUSE,       /* pause */
    MEMGC_TRACE_THREAD,      /* thread: names it, or renames it */
    MEMGC_TRACE_CPU_SAMPLE,  /* cpu_sample */
    MEMGC_TRACE_MODULE,      /* module: one that the program had loaded */
    MEMGC_TRACE_USAGE,       /* usage */
    MEMGC_TRACE_DROPS,       /* drops */
    MEMGC_TRACE_NOTE,        /* note: a warning from the recorder to whoever reads the trace */
    MEMGC_TRACE_PATHS_BEGIN, /* heap: any number that names it. A snapshot of its blocks follows */
    MEMGC_TRACE_PATH,        /* path */
    MEMGC_TRACE_PATHS_END,   /* heap */
    MEMGC_TRACE_WINDOW,      /* of the blocks before this, only those still live here were kept */
    MEMGC_TRACE_END,         /* the recording is whole. A writer flushes, and takes no more */
    MEMGC_TRACE_FACT,        /* fact */
    /* mapping: an anonymous mapping of the program's own, which is no part of the heap. It is
     * sampled as an external block is. Its `block` is a number of its own, which a writer keeps. */
    MEMGC_TRACE_MAPPING,
    MEMGC_TRACE_MAPPING_CHANGE, /* mapping_change */
    MEMGC_TRACE_TALLY,          /* tally */
};

struct memgc_trace_event {
    enum memgc_trace_kind kind;
    /* Only format 3 has domains, and time is in order only within each. A writer ignores this. */
    unsigned domain;
    uint64_t time_us; /* since the trace began. A writer raises it to that of the last event */
    union {
        struct memgc_trace_info info;
        struct memgc_trace_allocation allocation;
        uint64_t block;
        struct memgc_trace_pause pause;
        struct memgc_trace_thread thread;
        struct memgc_trace_cpu_sample cpu_sample;
        struct memgc_trace_module module;
        struct memgc_trace_usage usage;
        struct memgc_trace_drops drops;
        const char *note;
        uint64_t heap;
        struct memgc_trace_path path;
        struct memgc_trace_fact fact;
        struct memgc_trace_allocation mapping;
        struct memgc_trace_mapping_change mapping_change;
        struct memgc_trace_tally tally;
    };
};

struct memgc_trace_writer;

/* Stores one whole packet, of at most 32 KiB. Returns 0 or an error. */
typedef int memgc_trace_output(void *context, const void *packet, size_t bytes);

/* Returns 0 or -ENOMEM. This is the writer's only call to the allocator. */
int memgc_trace_writer_create(memgc_trace_output *output, void *context,
                              struct memgc_trace_writer **out);
/* Discards what has not been flushed. `writer` may be NULL. */
void memgc_trace_writer_destroy(struct memgc_trace_writer *writer);

/* Adds an event, and keeps no pointer into it. Returns 0; -EINVAL, with the event left out, if it
 * is malformed or out of place; or the output's error, which every later call returns too. */
int memgc_trace_write(struct memgc_trace_writer *writer, const struct memgc_trace_event *event);
/* Ends the packet, if it holds anything, and gives it to the output. */
int memgc_trace_flush(struct memgc_trace_writer *writer);

struct memgc_trace_reader;

/* Supplies up to `bytes` bytes. Returns how many, 0 at the end, or an error: -EAGAIN says that the
 * trace is still growing. */
typedef ptrdiff_t memgc_trace_input(void *context, void *buffer, size_t bytes);

/* Returns 0 or -ENOMEM. It reads nothing yet. */
int memgc_trace_reader_create(memgc_trace_input *input, void *context,
                              struct memgc_trace_reader **out);
/* `reader` may be NULL. */
void memgc_trace_reader_destroy(struct memgc_trace_reader *reader);

/* Sets *event, which lasts until the next call, and returns 1. Otherwise returns
 *   0         at the end of a whole trace;
 *   -EAGAIN   from the input, and may be called again;
 *   -ENODATA  where a trace is cut short, or is extended and lacks MEMGC_TRACE_END;
 *   -EBADMSG  where it is damaged;
 *   -ENOTSUP  if it is not a trace, or is of a later format;
 *   -ENOMEM, or another error from the input.
 * The events before an error stand. */
int memgc_trace_read(struct memgc_trace_reader *reader, const struct memgc_trace_event **event);

/* After an error, one line that says what is wrong and at which byte. Before, NULL. */
const char *memgc_trace_reader_problem(const struct memgc_trace_reader *reader);
/* Counts the packets passed over because another process wrote them. */
uint64_t memgc_trace_reader_foreign_packets(const struct memgc_trace_reader *reader);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
