/* What keeps each group's blocks alive, by the last whole snapshot of each heap of each file, and
 * what nothing does.
 *
 * A block that no root reaches is garbage in a collected heap. In one that the program frees it is
 * lost, unless the program goes on to free it, which shows that it had hidden a pointer.
 */
#ifndef TOOLS_ANALYSIS_ROOT_PATHS_H
#define TOOLS_ANALYSIS_ROOT_PATHS_H

#include "tools/analysis/groups.h"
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
    struct interner paths;
    struct hop_sites hop_sites;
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

struct root_paths {
    struct snapshot all; /* of the files that have ended, merged */
    size_t heap_count;
    size_t freed_heap_count;
    uint64_t time_us;                  /* of the last snapshot */
    uint64_t end_us;                   /* of its file */
    struct snapshot_refusal *refusals; /* that no snapshot has followed */
    size_t refusal_count, refusal_capacity;
    /* Live blocks that the program must free, in files with no snapshot that finds losses. */
    struct weight unsearched;

    /* Set by root_paths_rank(). */
    struct reach total;
    struct site_paths *sites; /* that have anything held or lost, from the one with the most */
    size_t site_count;

    struct groups *groups;
    /* The recorder may write a snapshot while the program is in the middle of one of its own. */
    struct snapshot programs, recorders, *open;
    struct snapshot *latest; /* for each heap of the present file */
    size_t latest_capacity;
    struct map heaps;
    size_t first_refusal; /* of the present file */
    struct weight unsearched_here;
    bool sought_losses_here; /* by snapshot_finds_losses(), in the present file */
};

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups);
/* Call it once, after the last file has ended. */
void root_paths_rank(struct root_paths *paths);
void root_paths_free(struct root_paths *paths);

enum loss_verdict { LOSS_WITHIN, LOSS_EXCEEDS, LOSS_UNKNOWN };

/* Whether more than `bytes` are lost, by more than sampling explains. That is unknown if a heap
 * that could change the answer was not searched. Call it after root_paths_rank(). */
enum loss_verdict root_paths_judge_loss(const struct root_paths *paths, double bytes);

#endif
