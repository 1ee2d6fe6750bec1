/* Frames, and the tree of the stacks that are made of them. Each is stored once. */
#ifndef TOOLS_ANALYSIS_STACKS_H
#define TOOLS_ANALYSIS_STACKS_H

#include "tools/support/map.h"

typedef uint32_t frame_id;
typedef uint32_t stack_id;

/* The empty stack, which has no frame and no parent. */
enum { STACK_ROOT = 0 };

/* What was passed over below an own site, such as "std::vector". It is found by a running vote, so
 * it is the one that most of the weight went through, if there is such a one. */
struct hint {
    const char *via; /* NULL for nothing */
    double lead;
};

enum hint_kind { HINT_OF_BLOCKS, HINT_OF_CPU, HINT_KINDS };

static inline void hint_vote(struct hint *hint, const char *via, double weight)
{
    hint->lead += via == hint->via ? weight : -weight;
    if (hint->lead < 0)
        *hint = (struct hint){via, -hint->lead};
}

/* The names are interned, and may hold any bytes. An inlined function is a frame like any other.
 * A stack whose outer frames are missing begins with "<cut>"; one with none is "<unknown>". */
struct frame {
    const char *function;
    const char *file;
    unsigned line; /* 0 if unknown */
    struct hint hints[HINT_KINDS];
};

struct stack {
    stack_id parent; /* the callers; always less than this stack's own id */
    frame_id frame;  /* the innermost */
    stack_id first_child;
};

/* A zeroed struct is an empty one. */
struct stacks {
    struct frame *frames;
    size_t frame_count;
    struct stack *nodes;
    size_t node_count;

    size_t frame_capacity;
    size_t node_capacity;
    struct interner names;
    struct interner frame_keys;
    struct map later_children;
};

frame_id stacks_frame(struct stacks *stacks, const char *function, const char *file, unsigned line);
/* The stack in which `parent` calls `frame`. */
stack_id stacks_push(struct stacks *stacks, stack_id parent, frame_id frame);
void stacks_free(struct stacks *stacks);

static inline const struct frame *stacks_innermost(const struct stacks *stacks, stack_id stack)
{
    return &stacks->frames[stacks->nodes[stack].frame];
}

#endif
