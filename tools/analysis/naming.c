/* Turns a file's locations into frames, and its stacks into nodes of the tree. */
#include "tools/analysis/state.h"

#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A frame of a location, with what the filter and the choice of a site need to know of it. */
struct step {
    frame_id frame;
    bool hidden;
    bool is_allocator;
};

/* What has been learnt of one of the file's locations. */
struct place {
    bool known;
    uint8_t matches; /* FILTER_FOCUS and FILTER_IGNORE */
    uint16_t step_count;
    uint32_t first_step;
    stack_id site; /* for walk_top(): the site, where this location alone decides it */
};

/* What the outermost few locations of a stack come to. */
struct level {
    stack_id whole;
    stack_id site; /* the same, less any innermost frames of allocators */
    unsigned matches;
};

/* The last stack of one kind of event in one domain. levels[n] is for its first n locations. */
struct trail {
    struct level *levels;
    size_t capacity;
    size_t valid; /* how many locations it still describes */
    bool cut;
};

struct naming {
    struct stacks *stacks;
    const struct filter *filter;
    enum analysis_depth depth;
    bool walks_whole_stacks;
    struct locator *locator;

    struct place *places; /* by the reader's index */
    size_t place_capacity;
    struct step *steps;
    size_t step_count;
    size_t step_capacity;
    struct trail *trails;
    size_t trail_capacity;
};

struct naming *naming_create(struct stacks *stacks, const struct filter *filter,
                             enum analysis_depth depth, struct locator *locator)
{
    struct naming *naming = must_alloc(1, sizeof *naming);
    naming->stacks = stacks;
    naming->filter = filter;
    naming->depth = depth;
    naming->walks_whole_stacks = depth == ANALYSIS_STACKS || filter_looks_at_frames(filter);
    naming->locator = locator;
    return naming;
}

void naming_end_file(struct naming *naming)
{
    for (size_t i = 0; i < naming->trail_capacity; i++)
        naming->trails[i].valid = 0;
    for (size_t i = 0; i < naming->place_capacity; i++)
        naming->places[i].known = false;
    naming->step_count = 0;
}

void naming_destroy(struct naming *naming)
{
    for (size_t i = 0; i < naming->trail_capacity; i++)
        free(naming->trails[i].levels);
    free(naming->trails);
    free(naming->places);
    free(naming->steps);
    free(naming);
}

/* libmemgc's allocation functions are inlined in their callers, so they are in the stack. */
static bool is_allocator(const char *function)
{
    return strncmp(function, "memgc_", strlen("memgc_")) == 0 || symbols_is_allocator(function);
}

static struct place *learn_place(struct naming *naming, const struct memgc_trace_location *location)
{
    struct located found;
    locator_describe(naming->locator, location, &found);
    const struct memgc_trace_frame *frames = found.frames;
    size_t count = found.frame_count;
    struct place place = {.known = true, .step_count = count, .first_step = naming->step_count};
    naming->steps = must_grow(naming->steps, &naming->step_capacity, naming->step_count + count,
                              sizeof *naming->steps);
    for (size_t i = 0; i < count; i++) {
        unsigned matches = filter_match_frame(naming->filter, frames[i].function);
        place.matches |= matches;
        naming->steps[naming->step_count++] = (struct step){
            .frame =
                stacks_frame(naming->stacks, frames[i].function, frames[i].file, frames[i].line),
            .hidden = matches & FILTER_HIDE,
            .is_allocator = is_allocator(frames[i].function),
        };
    }
    naming->places =
        must_grow(naming->places, &naming->place_capacity, location->index + 1, sizeof place);
    naming->places[location->index] = place;
    return &naming->places[location->index];
}

static inline struct place *find_place(struct naming *naming,
                                       const struct memgc_trace_location *location)
{
    if (location->index < naming->place_capacity && naming->places[location->index].known)
        return &naming->places[location->index];
    return learn_place(naming, location);
}

static stack_id placeholder(struct naming *naming, const char *name)
{
    return stacks_push(naming->stacks, STACK_ROOT, stacks_frame(naming->stacks, name, "", 0));
}

static struct level descend(struct naming *naming, struct level level,
                            const struct memgc_trace_location *location)
{
    const struct place *place = find_place(naming, location);
    const struct step *step = &naming->steps[place->first_step];
    level.matches |= place->matches;
    for (const struct step *end = step + place->step_count; step < end; step++) {
        if (step->hidden)
            continue;
        stack_id parent = naming->depth == ANALYSIS_STACKS ? level.whole : STACK_ROOT;
        level.whole = stacks_push(naming->stacks, parent, step->frame);
        if (!step->is_allocator)
            level.site = level.whole;
    }
    return level;
}

static const struct memgc_trace_stack *stack_of(const struct memgc_trace_event *event)
{
    return event->kind == MEMGC_TRACE_ALLOCATION ? &event->allocation.stack
                                                 : &event->cpu_sample.stack;
}

/* Returns the event's trail, valid as far as its stack is unchanged. */
static inline struct trail *follow_trail(struct naming *naming,
                                         const struct memgc_trace_event *event)
{
    size_t index = event->kind == MEMGC_TRACE_ALLOCATION ? event->domain + 1 : 0;
    if (index >= naming->trail_capacity)
        naming->trails =
            must_grow(naming->trails, &naming->trail_capacity, index + 1, sizeof *naming->trails);
    struct trail *trail = &naming->trails[index];
    const struct memgc_trace_stack *stack = stack_of(event);
    trail->valid = trail->cut == stack->cut ? MIN(trail->valid, stack->common_prefix) : 0;
    trail->cut = stack->cut;
    return trail;
}

static struct level walk_whole(struct naming *naming, struct trail *trail,
                               const struct memgc_trace_stack *stack)
{
    if (stack->depth >= trail->capacity)
        trail->levels =
            must_grow(trail->levels, &trail->capacity, stack->depth + 1, sizeof *trail->levels);
    if (trail->valid == 0)
        trail->levels[0] =
            (struct level){.whole = stack->cut ? placeholder(naming, "<cut>") : STACK_ROOT};

    struct level level = trail->levels[trail->valid];
    for (size_t i = trail->valid; i < stack->depth; i++)
        trail->levels[i + 1] = level = descend(naming, level, stack->locations[i]);
    trail->valid = stack->depth;
    return level;
}

/* Finds an allocation's site without looking at its callers, if it is near the top. */
static stack_id walk_top(struct naming *naming, const struct memgc_trace_stack *stack)
{
    enum { NEAR = 8 };
    for (size_t i = 1; i <= MIN(stack->depth, NEAR); i++) {
        const struct memgc_trace_location *location = stack->locations[stack->depth - i];
        struct place *place = find_place(naming, location);
        if (place->site == STACK_ROOT)
            place->site = descend(naming, (struct level){0}, location).site;
        if (place->site != STACK_ROOT)
            return place->site;
    }
    return STACK_ROOT;
}

stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    struct trail *trail = follow_trail(naming, event);
    bool is_allocation = event->kind == MEMGC_TRACE_ALLOCATION;
    if (is_allocation && !naming->walks_whole_stacks) {
        stack_id site = walk_top(naming, stack_of(event));
        if (site != STACK_ROOT)
            return site;
    }

    struct level level = walk_whole(naming, trail, stack_of(event));
    if (!filter_admits_stack(naming->filter, level.matches))
        return STACK_ROOT;
    /* Time that is spent in an allocator is the allocator's own. */
    if (is_allocation && level.site != STACK_ROOT)
        return level.site;
    return level.whole != STACK_ROOT ? level.whole : placeholder(naming, "<unknown>");
}

void naming_skip_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    follow_trail(naming, event);
}
