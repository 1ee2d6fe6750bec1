/* The tree of what holds a heap's memory. Holders with equal paths are one, whichever snapshot or
 * process they come from. A weight without samples is exact. */
#ifndef TOOLS_ANALYSIS_HOLDERS_H
#define TOOLS_ANALYSIS_HOLDERS_H

#include "tools/analysis/groups.h"

/* A holder's id is greater than its parent's. */
typedef uint32_t holder_id;

enum {
    ALL_HOLDERS = 0,       /* the parent of the roots; it has no step */
    HOLDER_MAX_DEPTH = 64, /* a holder stands for all that are deeper */
};

/* With this share of its parent's figure, a child speaks for both. */
#define HOLDER_NEARLY_ALL 0.98

/* In the place of a root, for the views that list all of a heap by its holders. */
#define HOLDER_LOST "(lost)"
#define HOLDER_UNREACHED "(not reached)"

struct holder {
    holder_id parent;
    unsigned depth;         /* 1 for a root */
    const char *step;       /* what it adds to its parent's path */
    struct weight retained; /* with its children's */
    double untyped_bytes;
    bool is_guess, is_shared;

    /* Set by holders_rank(). Both lists begin with the largest. */
    holder_id first_child, next_sibling; /* ALL_HOLDERS for none */
    struct ranked *sites;                /* of the sampled blocks that it retains */
    size_t site_count;
};

/* Zeros are an empty tree, which lacks even ALL_HOLDERS until it is ranked. */
struct holders {
    struct holder *items;
    size_t count;
    holder_id *by_size; /* set by holders_rank(): the other `count - 1`, parents first in a tie */

    size_t capacity;
    struct interner keys;
    struct held_samples *samples;
    size_t sample_count, sample_capacity;
    struct map sample_index;
};

/* Adds `more` to the child of `more->parent` that has its step, and returns that. */
holder_id holders_add(struct holders *holders, const struct holder *more);
/* Adds a sample to each holder along its path, and returns the last. */
holder_id holders_add_path(struct holders *holders, const char *path, const struct weight *weight);
/* Notes where a sampled block that the holder retains was allocated. */
void holders_add_site(struct holders *holders, holder_id id, group_id site,
                      const struct weight *weight);
/* Returns a new array with the id in `all` of each holder of `more`. */
holder_id *holders_merge(struct holders *all, const struct holders *more);
/* Call it once, after all is added. */
void holders_rank(struct holders *holders);
void holders_free(struct holders *holders);

/* Each returns a new string. */
char *holders_path(const struct holders *holders, holder_id id);
char *path_without_repeats(const char *path);

/* Its step, less the arrow that joins it to its parent's. */
const char *holder_name(const struct holder *holder);

#endif
