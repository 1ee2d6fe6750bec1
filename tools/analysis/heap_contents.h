/* What snapshots show of whole heaps: their holders, types and losses, and the memory that they
 * left out. The figures are exact where they come from tallies. A snapshot without tallies, such as
 * libmemgc's, has estimates from its samples in their place. Zeros are empty. */
#ifndef TOOLS_ANALYSIS_HEAP_CONTENTS_H
#define TOOLS_ANALYSIS_HEAP_CONTENTS_H

#include "tools/analysis/holders.h"

struct named_total {
    const char *name, *remark; /* neither is NULL */
    struct weight weight;
    double structures;
};

/* One for each name and remark. Once ranked, the largest is first. */
struct named_totals {
    struct named_total *items;
    size_t count, capacity;
    struct interner keys;
};

/* Every process has a little memory that is no heap's, such as its loader's. */
enum { HARMLESS_UNSEARCHED_BYTES = 1 << 20 };

/* In bytes of resident anonymous memory. */
struct search_coverage {
    size_t processes; /* 0 if nothing is known */
    double resident, heaps, free, stacks, data, unsearched;
    struct named_totals parts; /* of the last */
    double shared;             /* besides those, in writable shared mappings */
};

struct heap_contents {
    bool is_counted;    /* some of it is from tallies */
    struct weight live; /* with what is lost or unreached, and without garbage */
    struct weight lost, unreached, garbage;
    struct holders holders;
    struct named_totals types;
    struct named_totals losses;          /* those with a remark are `unreached` */
    struct named_totals untyped_modules; /* names alone */
    struct search_coverage coverage;

    /* The id of each of one snapshot's holders, in the order of their tallies. */
    holder_id *numbered;
    size_t numbered_count, numbered_capacity;
};

/* As weight_subtract(), for weights that may be exact, and so have no samples. */
static inline void total_subtract(struct weight *sum, const struct weight *part)
{
    weight_add(sum, &(struct weight){.samples = -part->samples,
                                     .bytes = -part->bytes,
                                     .objects = -part->objects,
                                     .variance = -part->variance});
    if (sum->bytes < 1)
        *sum = (struct weight){0};
}

static inline struct weight contents_reachable(const struct heap_contents *contents)
{
    struct weight weight = contents->live;
    total_subtract(&weight, &contents->lost);
    total_subtract(&weight, &contents->unreached);
    return weight;
}

static inline bool tally_is_of_coverage(const struct memgc_trace_tally *tally)
{
    return tally->kind >= MEMGC_TRACE_TALLY_RESIDENT && tally->kind <= MEMGC_TRACE_TALLY_SHARED;
}

/* In a heap that `is_collected`, what no root reaches is garbage. */
void contents_add_tally(struct heap_contents *contents, const struct memgc_trace_tally *tally,
                        bool is_collected);
/* A sampled block of the latest holder's. */
void contents_add_site(struct heap_contents *contents, group_id site, const struct weight *weight);
/* Estimates from a sampled block. `path` is NULL if no root reaches it. */
void contents_add_sample(struct heap_contents *contents, const char *path, const char *type,
                         group_id site, const struct weight *weight);
/* Moves a share of what is lost to what is merely unreached, for that reason. */
void contents_doubt_losses(struct heap_contents *contents, double share, const char *reason);

/* The searcher knows nothing of a collector that searches its own heap. Moves what `usage` has
 * beyond the searcher's heaps from the unsearched memory to theirs. */
void contents_cover_own_heaps(struct heap_contents *contents,
                              const struct memgc_trace_usage *usage);

/* Frees `more`. */
void contents_merge(struct heap_contents *all, struct heap_contents *more);
/* Call it once, after all is added. */
void contents_rank(struct heap_contents *contents);
void contents_free(struct heap_contents *contents);

#endif
