/* What the heaps hold, what keeps each group's blocks alive, and what nothing does, by one whole
 * snapshot of each heap of each file.
 *
 * A block that no root reaches is garbage in a collected heap. In one that the program frees it is
 * lost, unless the program goes on to free it, which shows that it had hidden a pointer.
 */
#ifndef TOOLS_ANALYSIS_ROOT_PATHS_H
#define TOOLS_ANALYSIS_ROOT_PATHS_H

#include "tools/analysis/heap_contents.h"
#include "tools/analysis/hop_sites.h"

enum reachability { BLOCK_HELD, BLOCK_LOST, BLOCK_GARBAGE };

/* The blocks of one group that are reached by equal paths, or by none. */
struct holding {
    group_id group;
    enum reachability reachability;
    uint32_t path_number; /* in the order of first sight, to break ties */
    const char *path;     /* "" unless they are held */
    struct weight weight;
};

struct snapshot {
    struct holding *holdings;
    size_t count, capacity;
    struct map index;
    struct interner paths, keys; /* the second without their counts of repeats */
    struct hop_sites hop_sites;
    struct heap_contents contents;
};

/* Garbage is what the last snapshots were the first to find unreachable. */
struct reach {
    struct weight held, lost, garbage;
};

static inline struct weight reach_live(const struct reach *reach)
{
    struct weight live = reach->held;
    weight_add(&live, &reach->lost);
    return live;
}

struct site_paths {
    group_id group;
    struct reach reach;
    const struct holding *holdings; /* those that are held, largest first */
    size_t holding_count;
};

struct snapshot_refusal {
    uint64_t pid, heap;
    char *reason;
};

struct snapshot_choice {
    size_t number;     /* from 1; 0, or one that a heap lacks, for its last */
    bool samples_only; /* passes over tallies, to which no filter can be applied */
};

/* Of one heap of the present file. */
struct searched_heap {
    uint64_t number;
    struct snapshot chosen;
    size_t snapshot_count;
};

struct root_paths {
    struct snapshot_choice choice; /* may be set after root_paths_observe() */

    struct heap_contents contents;
    struct snapshot all; /* of the files that have ended, merged */
    size_t heap_count;
    size_t freed_heap_count;
    size_t most_snapshots;             /* that any heap has */
    uint64_t time_us;                  /* of the last snapshot */
    uint64_t end_us;                   /* of its file */
    struct snapshot_refusal *refusals; /* that no snapshot has followed */
    size_t refusal_count, refusal_capacity;
    /* Live blocks that the program must free, in files with no snapshot that finds losses. */
    struct weight unsearched;
    struct weight born_later;  /* the same, of processes that ended well after their last one */
    double uncovered_bytes;    /* unsearched memory, in the processes where it is not harmless */
    size_t uncounted_attaches; /* files whose blocks from before the attach nothing has counted */

    /* Set by root_paths_rank(). */
    struct reach total;
    struct site_paths *sites; /* that have anything held or lost, from the one with the most */
    size_t site_count;

    struct groups *groups;
    /* The recorder may write a snapshot while the program is in the middle of one of its own. */
    struct snapshot programs, recorders, *open;
    uint64_t open_heap;
    struct searched_heap *searched;
    size_t searched_capacity;
    struct map heaps;
    size_t first_refusal; /* of the present file */
    struct weight unsearched_here;
    struct heap_contents coverage_here;
    struct memgc_trace_usage usage, covered_usage; /* the latest, and that of the coverage */
    struct heap_contents lost_here;                /* by the samples */
    struct weight freed_here; /* samples that were not reached, and were then freed */
    bool is_past_choice;      /* the latest snapshot came after the chosen one */
};

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups);
/* Call it once, after the last file has ended. */
void root_paths_rank(struct root_paths *paths);
/* After that: the path that reaches the most of a group's blocks, or NULL. */
const char *root_paths_main_path(const struct root_paths *paths, group_id group);
void root_paths_free(struct root_paths *paths);

enum loss_verdict {
    LOSS_WITHIN,
    LOSS_EXCEEDS,
    /* It is not known, since what these name could change the answer. */
    LOSS_NO_SNAPSHOT,
    LOSS_BEFORE_ATTACH,
    LOSS_UNREACHED,
    LOSS_UNSEARCHED,
    LOSS_AFTER_SNAPSHOT,
};

/* Whether more than `bytes` are lost, by more than any sampling explains. Call it after
 * root_paths_rank(). */
enum loss_verdict root_paths_judge_loss(const struct root_paths *paths, double bytes);

#endif
