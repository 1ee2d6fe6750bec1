/* One pass over any number of traces, from which every view prints.
 *
 * Nothing in this folder prints, reads a flag, or exits unless memory runs out.
 * It keeps the live sampled blocks and one row of estimates for each distinct origin, so its memory
 * does not follow a trace's length. A view that needs more than the rows adds an observer.
 * Several files add up, each at its own rate. Times are since the start of the file being read;
 * processes.h puts them on one clock.
 */
#ifndef TOOLS_ANALYSIS_ANALYSIS_H
#define TOOLS_ANALYSIS_ANALYSIS_H

#include "tools/analysis/endings.h"
#include "tools/analysis/filter.h"
#include "tools/analysis/peak.h"
#include "tools/analysis/processes.h"
#include "tools/analysis/stacks.h"
#include "tools/analysis/weight.h"
#include "tools/input/trace_file.h"

#include <memgc/trace.h>

enum measure {
    MEASURE_ALLOCATED,
    MEASURE_LIVE, /* now, or at the end; less the garbage that a snapshot of root paths found */
    MEASURE_PEAK, /* live when the process's heap was largest; set at the end of each file */
    MEASURE_PROMOTED,
    MEASURE_CPU,
    MEASURE_YOUNG,     /* the part of LIVE in the minor heap, perhaps garbage; set as PEAK is */
    MEASURE_COLLECTOR, /* the part of CPU that was spent in a collector */
    MEASURE_COUNT,
};

enum { PAUSE_KINDS = MEMGC_TRACE_PAUSE_MAJOR + 1 };

/* A thread of one file; in format 3, a domain. */
struct sampled_thread {
    uint64_t pid;
    uint64_t id;      /* 0 if unknown */
    const char *name; /* the latest; NULL if it has none */
    const struct process *process;
};

/* Sorted by key. */
struct label_set {
    size_t count;
    struct memgc_trace_label labels[];
};

/* Strings, threads and label sets are interned: equal ones have equal addresses. */
struct row {
    stack_id stack;     /* never the root. Its innermost frame is the site */
    frame_id innermost; /* the site by the innermost rule; set only for ANALYSIS_BLOCKS */
    stack_id native;    /* what an interpreted own site ran to allocate; the root if nothing */
    const char *type;   /* NULL if unknown */
    const struct sampled_thread *thread;
    const struct label_set *labels;
    struct weight weights[MEASURE_COUNT];
};

/* Samples of one half that were live at one of its `peak_instants`. They belong to MEASURE_PEAK if
 * that is still the half's instant at the end of the file. */
struct peak_share {
    uint64_t instant; /* 0 if there are none */
    struct weight weight;
};

struct block {
    struct weight weight;
    uint64_t words; /* its own size, with a header */
    uint64_t born_us;
    uint64_t end_us; /* once it has ended: its death, or else the end of the file */
    const struct peak_share *at_peak; /* once it has ended: one for each half */
    uint32_t row;
    stack_id stack;             /* its row's, or for ANALYSIS_BLOCKS the whole of its own */
    enum memgc_trace_heap heap; /* where it was born */
    bool dies_late; /* DEATH_COLLECTED: it is external, yet dies only when it is collected */
    bool promoted;
    bool reached;     /* a snapshot of root paths has shown it */
    bool lost;        /* only the program can free it, and the last snapshot found it unreachable */
    bool unreachable; /* a snapshot has shown that it is garbage, which ends it */
    bool died;        /* or is unreachable */
    bool restated;    /* older than a flight recorder's window: not ALLOCATED nor PROMOTED */
};

/* The file that is being read, or the last one. Filters do not touch these figures. */
struct file_summary {
    struct memgc_trace_info info;
    const struct process *process; /* lasts as long as the analysis */
    double sample_bytes;           /* that one sample stands for; 0 if the rate is */
    uint64_t events;
    uint64_t window_us; /* where a flight recorder's window starts; else 0 */
    uint64_t now_us;    /* the latest event */
    uint64_t allocations;
    double allocated_bytes;
    uint64_t last_allocation_us;
    uint64_t pauses;
    double live_bytes;
    double young_bytes;    /* the part of that which is in the minor heap */
    double garbage_bytes;  /* in other heaps: found unreachable, and not yet freed */
    double peak_bytes;     /* an estimate; see peak.h */
    uint64_t most_samples; /* that were live at once */
    uint64_t peak_us;      /* when they were */
    /* When each half is counted, as a number of allocations read. None repeats across files. */
    uint64_t peak_instants[PEAK_HALVES];
};

/* Where a time of the file falls on the clock that all the files share. */
static inline uint64_t file_clock_time(const struct file_summary *file, uint64_t time_us)
{
    uint64_t window_us = file->process->is_scanned ? file->process->window_us : file->window_us;
    uint64_t since_us = time_us > window_us ? time_us - window_us : 0;
    uint64_t offset_us = file->process->offset_us;
    return since_us < UINT64_MAX - offset_us ? offset_us + since_us : UINT64_MAX;
}

static inline double usage_resident_bytes(const struct memgc_trace_usage *usage)
{
    return (double)usage->anonymous_bytes + (double)usage->file_bytes + (double)usage->shared_bytes;
}

/* All the files so far. Filters touch only `weights`. */
struct summary {
    struct weight weights[MEASURE_COUNT];
    bool lacks_blocks; /* a filter leaves some out of those */
    size_t files;
    size_t incomplete_files; /* cut short, damaged or unreadable; set by analysis_read() */
    size_t growing_files;    /* the part of those that is still being recorded */
    uint64_t duration_us;  /* in which any of the processes was recorded; set at each file's end */
    uint64_t collected_us; /* the sum over the processes that had pauses; likewise */
    size_t ended_files;    /* of processes that ended before their run did */
    struct weight ended_live; /* the part of MEASURE_LIVE that was in those; likewise */
    bool has_minor_heap;
    uint64_t pauses;
    uint64_t paused_ns; /* pauses that overlap count once */
    uint64_t longest_pause_ns;
    struct memgc_trace_drops drops;
    uint64_t cut_stacks;
    struct endings endings;
    /* The recorder's warnings and the symbol reader's, each once. */
    const char **notes;
    size_t note_count;
    /* The names in FACT_UNSEEN_HEAP, each once. */
    const char **unseen_heaps;
    size_t unseen_heap_count;
};

/* The peak and what is live at the end are separate estimates, and the first cannot be the less. */
static inline struct weight summary_peak(const struct summary *summary)
{
    struct weight peak = summary->weights[MEASURE_PEAK], live = summary->weights[MEASURE_LIVE];
    weight_subtract(&live, &summary->ended_live);
    return live.bytes > peak.bytes ? live : peak;
}

/* The same, while a file is read. */
static inline double file_peak_bytes(const struct file_summary *file)
{
    return file->live_bytes > file->peak_bytes ? file->live_bytes : file->peak_bytes;
}

static inline double summary_paused_share(const struct summary *summary)
{
    return (double)summary->paused_ns /
           (1e3 * (double)(summary->collected_us ? summary->collected_us : 1));
}

/* Views read this and never write it. The arrays move as they grow. */
struct analysis {
    struct stacks stacks;
    struct locator *locator;
    struct row *rows;
    size_t row_count;
    /* As a block has it, of the latest allocation or CPU sample that got a row. */
    stack_id latest_stack;
    struct summary summary;
    struct file_summary file;
};

/* Any member may be NULL. Only blocks and samples that pass the filters are shown, though one that
 * is promoted may yet fail those on its lifetime, and then never ends. */
struct observer {
    /* Every event, MEMGC_TRACE_INFO included, once the analysis has taken it in. */
    void (*event)(void *context, const struct memgc_trace_event *event);
    /* The same, but only for memgc's own kinds, which are few. */
    void (*extra_event)(void *context, const struct memgc_trace_event *event);
    void (*block_promoted)(void *context, const struct block *block);
    /* A snapshot shows the path by which the block is reached. */
    void (*block_reached)(void *context, const struct block *block, const char *path);
    /* The same for one that has died since the snapshot's instant. `path` is NULL if it had none.
     */
    void (*dead_block_searched)(void *context, const struct block *block, const char *path);
    /* At a block's death, or for a survivor at the end of its file. */
    void (*block_ended)(void *context, const struct block *block);
    /* In an analysis of mappings: the estimate of a row's resident bytes has changed by so many. */
    void (*resident_changed)(void *context, uint32_t row, double bytes);
    void (*cpu_sampled)(void *context, uint32_t row, const struct memgc_trace_event *event);
    /* After the survivors have ended. */
    void (*file_ended)(void *context);
};

enum analysis_depth {
    ANALYSIS_SITES,  /* every row's stack is its site alone, which is much quicker and smaller */
    ANALYSIS_STACKS, /* whole stacks */
    /* Rows are by site, under both rules, and each block has its whole stack. A stack then costs a
     * few nodes and no row. */
    ANALYSIS_BLOCKS,
};

/* `filter` may be NULL, and must outlive the analysis. */
struct analysis *analysis_create(const struct filter *filter, enum analysis_depth depth);
/* For an observer that needs a certain depth. Call it before the analysis reads. */
void analysis_set_depth(struct analysis *analysis, enum analysis_depth depth);
void analysis_destroy(struct analysis *analysis);
/* A second analysis, of the mappings in what `leader` reads, under the same filter. It must be
 * destroyed too, and not before `leader` has done reading. */
struct analysis *analysis_of_mappings(struct analysis *leader);
/* `observer` must outlive the analysis. */
void analysis_observe(struct analysis *analysis, const struct observer *observer, void *context);

/* Reads the files, and returns the worst outcome. Among several files, one that cannot be read
 * counts as damage. The caller should then show the summary's `notes` and `drops`. */
enum trace_outcome analysis_read(struct analysis *analysis, char *const *paths, int count,
                                 const struct trace_listener *listener);

/* The same in steps, for a file that is still growing. Rows and totals are up to
 * date after each event. End a file before closing it. */
void analysis_add(struct analysis *analysis, const struct memgc_trace_event *event);
void analysis_end_file(struct analysis *analysis);

struct fact {
    uint64_t time_us;
    uint64_t number;
    char *text; /* never NULL */
};

/* The present file's latest fact with a key of trace/facts.h, or NULL. Valid until the next event.
 */
const struct fact *analysis_fact(const struct analysis *analysis, const char *key);

/* Its number, or 0 if there is none. */
static inline double analysis_fact_number(const struct analysis *analysis, const char *key)
{
    const struct fact *fact = analysis_fact(analysis, key);
    return fact ? (double)fact->number : 0;
}

/* Whether the present file has told of the end of its process. */
bool analysis_has_exited(const struct analysis *analysis);
/* Whether its blocks are the program's mappings. */
bool analysis_is_of_mappings(const struct analysis *analysis);
/* Whether the filter names this process. */
bool analysis_has_picked(const struct analysis *analysis, uint64_t pid);

/* The thread that an event of the present file names. */
const struct sampled_thread *analysis_thread(struct analysis *analysis, uint64_t id);

#endif
