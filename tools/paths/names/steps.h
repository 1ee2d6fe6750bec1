/* All paths of a heap, folded into one tree of steps.
 *
 * A step stands for one field of the objects that are reached from one root through the same
 * fields. A pointer to an object of its own type is a loop, and makes no step. A path that takes a
 * field for the second time goes back to the first, and so makes a cycle. A list, a tree or a
 * recursion through containers is therefore a few steps, whatever its size.
 */
#ifndef TOOLS_PATHS_NAMES_STEPS_H
#define TOOLS_PATHS_NAMES_STEPS_H

#include "tools/paths/names/route.h"
#include "tools/support/map.h"

/* The top is above the roots, at depth 0. */
enum { TOP_STEP = 0, STEP_MOST_DEPTH = 16 };
enum { LISTED_OFFSETS = 3, LISTED_LOOPS = 4, LISTED_SHARERS = 6, MOVE_CACHE_SLOTS = 1 << 14 };

struct offsets {
    unsigned count; /* one more than are listed, if there are more */
    uint64_t listed[LISTED_OFFSETS];
    uint64_t low, high;
};

struct sharers {
    unsigned count; /* one more than are listed, if there are more */
    uint32_t steps[LISTED_SHARERS];
};

struct step {
    uint32_t parent, depth;
    struct hop hop;
    uint64_t detail;
    const char *stripped_module; /* of a root */
    int64_t guesses;             /* blocks that were reached by a guess, less the others */

    /* Of a hop that has no field. The steps out of one array share a record of its extent. */
    struct offsets offsets;
    uint64_t least_bytes, most_bytes;
    uint32_t array;

    /* The pointers among the objects that this step reaches, and the most in a row. */
    const struct route *loops[LISTED_LOOPS];
    unsigned loop_count; /* one more than are listed, if there are more */
    struct offsets loop_offsets;
    uint32_t longest_loop;

    uint32_t cycle_top, longest_cycle; /* the step that paths go back to from here, and how often */

    /* The steps at which other paths to its blocks, or to any below it, leave its own path. */
    struct sharers sharers, sharers_below;
};

/* Where a pointer takes a path. */
struct move {
    uint32_t step;
    uint32_t left_at;   /* the step from which it went back, or else TOP_STEP */
    uint8_t kept_depth; /* down to here, the steps are those of the path so far */
    bool is_loop;
};

/* How often a path has just repeated itself, and at which depth. */
struct run {
    uint32_t count : 27, depth : 5;
};

/* What tells the pointers of one route apart, where it has no field. */
struct pointer_facts {
    uint64_t offset, source_bytes;
    uint64_t target_bytes, target_kind;
    bool target_is_leaf;
};

struct steps {
    struct step *items; /* they move when a step is added */
    size_t capacity;
    struct interner keys;
    struct cached_move {
        const struct route *route;
        uint32_t from, detail;
        struct move move;
    } cache[MOVE_CACHE_SLOTS];
};

/* `steps` is zeros. */
void steps_init(struct steps *steps);
void steps_free(struct steps *steps);

/* `label` is interned, and routes have one address each. Both outlast the tree. */
uint32_t steps_root(struct steps *steps, const char *label);
struct move steps_follow(struct steps *steps, uint32_t from, const struct route *route,
                         const struct pointer_facts *facts);
/* Notes that a block was first reached by this move. Returns the run of its path. */
struct run steps_note_block(struct steps *steps, struct move move, const struct route *route,
                            const struct pointer_facts *facts, bool is_guess, struct run run);

/* The record of the array that a step with offsets is out of; or else the step itself. */
uint32_t steps_array_of(const struct steps *steps, uint32_t number);
uint32_t steps_ancestor(const struct steps *steps, uint32_t step, unsigned depth);
/* The depth of the last step that the two paths have in common. */
unsigned steps_common_depth(const struct steps *steps, uint32_t a, uint32_t b);
/* Notes that a block of `own` is also reached by `other`, which parts from it below `depth`. */
void steps_note_sharer(struct steps *steps, uint32_t own, uint32_t other, unsigned depth);

#endif
