/* Turns a file's locations into frames, and its stacks into nodes of the tree. */
#include "tools/analysis/state.h"

#include "tools/analysis/own_site.h"
#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"

#include <stdlib.h>
#include <sys/param.h>

/* A frame of a location that is not hidden, with what the choice of a site needs to know of it. */
struct step {
    struct verdict verdict;
    frame_id frame;
    stack_id alone; /* the stack of this frame only, once it has been needed */
    bool is_allocator;
};

/* What the outermost few locations of a stack come to. */
struct level {
    struct passage passage;
    stack_id whole; /* once there is an own site, without the frames of libraries */
    stack_id site;  /* until there is one, the innermost frame that is no allocator's */
    uint8_t matches;
    bool has_own_site;
};

enum place_kind {
    PLACE_UNKNOWN,
    PLACE_DECIDES, /* it has a site, whatever called it */
    PLACE_LIBRARY, /* all of it is a library's */
    PLACE_MIXED,
};

/* What has been learnt of one of the file's locations. */
struct place {
    uint8_t kind;
    uint8_t matches; /* FILTER_FOCUS and FILTER_IGNORE */
    uint16_t step_count;
    uint32_t first_step;
    struct level level; /* for walk_top(): what the location comes to by itself */
};

/* The last stack of one kind of event in one domain. levels[n] is for its first n locations. */
struct trail {
    struct level *levels;
    size_t capacity;
    size_t valid; /* how many locations it still describes */
    bool cut;
};

/* Matching patterns is slow, and a function has many locations. */
struct judgement {
    struct verdict verdict;
    unsigned matches;
    bool is_allocator;
};

struct naming {
    struct stacks *stacks;
    const struct filter *filter;
    enum analysis_depth depth;
    bool walks_whole_stacks;
    /* Of the present file, or NULL. With one, a native frame decides nothing by itself. */
    const struct language *interpreter;
    struct locator *locator;
    struct interner judged; /* numbers each function with its file and module */
    struct judgement *judgements;
    size_t judgement_capacity;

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
    naming->walks_whole_stacks = depth != ANALYSIS_SITES || filter_looks_at_frames(filter);
    naming->locator = locator;
    return naming;
}

void naming_expect_interpreter(struct naming *naming, const char *name)
{
    naming->interpreter = language_named(name);
}

void naming_end_file(struct naming *naming)
{
    naming->interpreter = NULL;
    for (size_t i = 0; i < naming->trail_capacity; i++)
        naming->trails[i].valid = 0;
    for (size_t i = 0; i < naming->place_capacity; i++)
        naming->places[i].kind = PLACE_UNKNOWN;
    naming->step_count = 0;
}

void naming_destroy(struct naming *naming)
{
    for (size_t i = 0; i < naming->trail_capacity; i++)
        free(naming->trails[i].levels);
    free(naming->trails);
    free(naming->places);
    free(naming->steps);
    free(naming->judgements);
    interner_free(&naming->judged);
    free(naming);
}

static struct judgement judge(struct naming *naming, const struct frame *frame, const char *module,
                              const struct language *interpreter)
{
    const void *key[] = {frame->function, frame->file, module, interpreter};
    size_t known = naming->judged.count;
    uint32_t number = intern(&naming->judged, key, sizeof key);
    if (number < known)
        return naming->judgements[number];

    char *qualified = interpreter ? must_strdup(frame->function)
                                  : qualified_name(frame->function, TEMPLATES_DROPPED);
    /* In a trace that gives no modules, a frame without a line has its module for a file. */
    if (!module)
        module = interpreter ? "" : frame->file;
    const struct frame_names names = {frame->function, qualified, frame->file, module, interpreter};
    struct judgement result = {.matches = filter_match_frame(naming->filter, &names),
                               .is_allocator =
                                   !interpreter && language_is_allocator(frame->function)};
    if (naming->filter->site == SITE_OWN)
        result.verdict =
            own_site_judge(naming->filter, naming->stacks, &names, result.is_allocator);
    else
        result.verdict.role = result.is_allocator ? ROLE_WRAPPER : ROLE_OWN;
    free(qualified);
    naming->judgements =
        must_grow(naming->judgements, &naming->judgement_capacity, number + 1, sizeof result);
    return naming->judgements[number] = result;
}

/* For a frame in no module. Generated machine code lies in none either, but it has no line. */
static const struct language *interpreter_of(const struct naming *naming,
                                             const struct memgc_trace_frame *frame)
{
    return frame->line > 0 ? naming->interpreter : NULL;
}

static void add_step(struct naming *naming, struct place *place,
                     const struct memgc_trace_frame *source, const char *module)
{
    char *demangled = language_demangle(source->function);
    frame_id frame = stacks_frame(naming->stacks, demangled ? demangled : source->function,
                                  source->file, source->line);
    free(demangled);
    struct judgement found = judge(naming, &naming->stacks->frames[frame], module,
                                   module ? NULL : interpreter_of(naming, source));
    place->matches |= found.matches;
    if (found.matches & FILTER_HIDE)
        return;

    naming->steps = must_grow(naming->steps, &naming->step_capacity, naming->step_count + 1,
                              sizeof *naming->steps);
    naming->steps[naming->step_count++] =
        (struct step){.verdict = found.verdict, .frame = frame, .is_allocator = found.is_allocator};
    place->step_count++;
    if (found.verdict.role == ROLE_OWN)
        place->kind = PLACE_DECIDES;
    else if (found.verdict.role != ROLE_LIBRARY && place->kind == PLACE_LIBRARY)
        place->kind = PLACE_MIXED;
}

static inline stack_id push(struct naming *naming, stack_id parent, struct step *step)
{
    if (naming->depth != ANALYSIS_SITES)
        return stacks_push(naming->stacks, parent, step->frame);
    if (step->alone == STACK_ROOT)
        step->alone = stacks_push(naming->stacks, STACK_ROOT, step->frame);
    return step->alone;
}

/* `base` is what the stack begins with. Own sites leave out the frames that lead to the first.
 * Without one, an interpreted line of a library says more than the native code below it. */
static inline void descend(struct naming *naming, struct level *level, const struct place *place,
                           stack_id base)
{
    struct step *step = &naming->steps[place->first_step];
    level->matches |= place->matches;
    for (const struct step *end = step + place->step_count; step < end; step++) {
        if (step->verdict.is_interpreted && !level->passage.in_interpreter && !level->has_own_site)
            level->whole = base;
        if (own_site_advance(&level->passage, &step->verdict)) {
            bool restarts = !level->has_own_site && naming->filter->site == SITE_OWN;
            level->site = level->whole = push(naming, restarts ? base : level->whole, step);
            level->has_own_site = true;
        } else if (level->passage.in_interpreter && !step->verdict.is_interpreted) {
            continue;
        } else if (!level->has_own_site) {
            level->whole = push(naming, level->whole, step);
            level->site = step->is_allocator ? level->site : level->whole;
        } else if (step->verdict.role != ROLE_LIBRARY) {
            level->whole = push(naming, level->whole, step);
        }
    }
}

static struct place *learn_place(struct naming *naming, const struct memgc_trace_location *location)
{
    struct located found;
    locator_describe(naming->locator, location, &found);
    const struct memgc_trace_module *module = found.address.module;
    const char *path = module ? intern_text(&naming->stacks->names, module->path) : NULL;
    struct place place = {.kind = PLACE_LIBRARY, .first_step = naming->step_count};
    for (size_t i = 0; i < found.frame_count; i++)
        add_step(naming, &place, &found.frames[i], path);
    if (!naming->walks_whole_stacks)
        descend(naming, &place.level, &place, STACK_ROOT);
    naming->places =
        must_grow(naming->places, &naming->place_capacity, location->index + 1, sizeof place);
    naming->places[location->index] = place;
    return &naming->places[location->index];
}

static inline struct place *find_place(struct naming *naming,
                                       const struct memgc_trace_location *location)
{
    if (location->index < naming->place_capacity &&
        naming->places[location->index].kind != PLACE_UNKNOWN)
        return &naming->places[location->index];
    return learn_place(naming, location);
}

static stack_id placeholder(struct naming *naming, const char *name)
{
    return stacks_push(naming->stacks, STACK_ROOT, stacks_frame(naming->stacks, name, "", 0));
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
    for (size_t i = trail->valid; i < stack->depth; i++) {
        const struct place *place = find_place(naming, stack->locations[i]);
        descend(naming, &level, place, trail->levels[0].whole);
        trail->levels[i + 1] = level;
    }
    trail->valid = stack->depth;
    return level;
}

/* Finds an allocation's site without looking at its callers, if it is near the top. */
static inline bool walk_top(struct naming *naming, const struct memgc_trace_stack *stack,
                            struct level *level)
{
    enum { NEAR = 24 };
    size_t farthest = stack->depth - MIN(stack->depth, NEAR), at = stack->depth;
    const struct place *place;
    do {
        if (at == farthest)
            return false;
        place = find_place(naming, stack->locations[--at]);
    } while (place->kind != PLACE_DECIDES);

    *level = place->level;
    while (++at < stack->depth) {
        place = &naming->places[stack->locations[at]->index];
        if (place->kind == PLACE_MIXED)
            descend(naming, level, place, STACK_ROOT);
        else if (!level->passage.via)
            level->passage.via = place->level.passage.via;
    }
    return true;
}

stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    struct trail *trail = follow_trail(naming, event);
    bool is_allocation = event->kind == MEMGC_TRACE_ALLOCATION;
    struct level level;
    if (!is_allocation || naming->walks_whole_stacks || naming->interpreter ||
        !walk_top(naming, stack_of(event), &level)) {
        level = walk_whole(naming, trail, stack_of(event));
        if (!filter_admits_stack(naming->filter, level.matches))
            return STACK_ROOT;
    }

    if (naming->filter->site == SITE_OWN && level.has_own_site) {
        struct frame *site = &naming->stacks->frames[naming->stacks->nodes[level.site].frame];
        hint_vote(&site->hints[is_allocation ? HINT_OF_BLOCKS : HINT_OF_CPU], level.passage.via,
                  is_allocation ? (double)event->allocation.samples : 1);
        return level.site;
    }
    /* Time that is spent in an allocator is the allocator's own. */
    if (is_allocation && level.site != STACK_ROOT)
        return level.site;
    return level.whole != STACK_ROOT ? level.whole : placeholder(naming, "<unknown>");
}

frame_id naming_find_innermost(const struct naming *naming, const struct memgc_trace_event *event,
                               stack_id found)
{
    const struct memgc_trace_stack *stack = stack_of(event);
    for (size_t at = stack->depth; at-- > 0;) {
        const struct place *place = &naming->places[stack->locations[at]->index];
        for (size_t i = place->step_count; i-- > 0;) {
            const struct step *step = &naming->steps[place->first_step + i];
            if (!step->is_allocator || event->kind != MEMGC_TRACE_ALLOCATION)
                return step->frame;
        }
    }
    return naming->stacks->nodes[found].frame;
}

void naming_skip_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    follow_trail(naming, event);
}
