/* Turns a file's locations into frames, and its stacks into nodes of the tree. */
#include "tools/analysis/state.h"

#include "tools/analysis/own_site.h"
#include "tools/support/memory.h"
#include "tools/symbols/display_name.h"
#include "tools/symbols/qualified_name.h"
#include "tools/symbols/symbols.h"

#include <stdlib.h>
#include <string.h>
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

    struct code_address address;
    bool may_have_bridge;
    uint32_t last_next, last_bridge; /* a cache of naming.bridge_index */
};

/* A bridge is a place that stands for the function that a tail call took out from between two
 * locations. These are in the place of a bridge's number, and of the next location's. */
enum { NO_BRIDGE = 1, FIRST_BRIDGE };
enum { TOP_OF_STACK = 1, FIRST_NEXT };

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
    bool has_interpreter; /* of the present file; a native frame then decides nothing by itself */
    struct locator *locator;
    struct interner judged; /* numbers each function with its file and module */
    struct judgement *judgements;
    size_t judgement_capacity;

    struct place *places; /* by the reader's index */
    size_t place_capacity;
    struct map bridge_index; /* by a location's index and the next's number */
    struct place *bridges;
    size_t bridge_count;
    size_t bridge_capacity;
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

void naming_expect_interpreter(struct naming *naming)
{
    naming->has_interpreter = true;
}

void naming_end_file(struct naming *naming)
{
    naming->has_interpreter = false;
    for (size_t i = 0; i < naming->trail_capacity; i++)
        naming->trails[i].valid = 0;
    for (size_t i = 0; i < naming->place_capacity; i++)
        naming->places[i].kind = PLACE_UNKNOWN;
    naming->step_count = naming->bridge_count = 0;
    map_free(&naming->bridge_index);
}

void naming_destroy(struct naming *naming)
{
    for (size_t i = 0; i < naming->trail_capacity; i++)
        free(naming->trails[i].levels);
    free(naming->trails);
    free(naming->places);
    free(naming->bridges);
    map_free(&naming->bridge_index);
    free(naming->steps);
    free(naming->judgements);
    interner_free(&naming->judged);
    free(naming);
}

/* libmemgc's allocation functions are inlined in their callers, so they are in the stack. */
static bool is_allocator(const char *function)
{
    return strncmp(function, "memgc_", strlen("memgc_")) == 0 || symbols_is_allocator(function);
}

static struct judgement judge(struct naming *naming, const struct frame *frame, const char *module)
{
    const char *key[] = {frame->function, frame->file, module};
    size_t known = naming->judged.count;
    uint32_t number = intern(&naming->judged, key, sizeof key);
    if (number < known)
        return naming->judgements[number];

    bool is_interpreted = module && strcmp(module, FRAME_INTERPRETED) == 0;
    char *qualified = is_interpreted ? must_strdup(frame->function)
                                     : qualified_name(frame->function, TEMPLATES_DROPPED);
    /* In a trace that gives no modules, a frame without a line has its module for a file. */
    const struct frame_names names = {frame->function, qualified, frame->file,
                                      module ? module : frame->file};
    struct judgement result = {.matches = filter_match_frame(naming->filter, &names),
                               .is_allocator = !is_interpreted && is_allocator(frame->function)};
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

static void add_step(struct naming *naming, struct place *place,
                     const struct memgc_trace_frame *source, const char *module)
{
    if (naming->has_interpreter && !module && source->line > 0)
        module = FRAME_INTERPRETED;
    char *ocaml_name = display_name_from_ocaml(source->function);
    frame_id frame = stacks_frame(naming->stacks, ocaml_name ? ocaml_name : source->function,
                                  source->file, source->line);
    free(ocaml_name);
    struct judgement found = judge(naming, &naming->stacks->frames[frame], module);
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

static struct place make_place(struct naming *naming, const struct located *found)
{
    const struct memgc_trace_module *module = found->address.module;
    const char *path = module ? intern_text(&naming->stacks->names, module->path) : NULL;
    struct place place = {
        .kind = PLACE_LIBRARY, .first_step = naming->step_count, .address = found->address};
    for (size_t i = 0; i < found->frame_count; i++)
        add_step(naming, &place, &found->frames[i], path);
    return place;
}

static struct place *learn_place(struct naming *naming, const struct memgc_trace_location *location)
{
    struct located found;
    locator_describe(naming->locator, location, &found);
    struct place place = make_place(naming, &found);
    if (!naming->walks_whole_stacks)
        descend(naming, &place.level, &place, STACK_ROOT);
    /* Without a build id, the file that is here now may have other instructions. */
    place.may_have_bridge = found.address.offset != 0 && found.address.module->build_id[0] &&
                            (filter_looks_at_frames(naming->filter) ||
                             (naming->filter->site == SITE_OWN && place.kind != PLACE_LIBRARY));
    naming->places =
        must_grow(naming->places, &naming->place_capacity, location->index + 1, sizeof place);
    naming->places[location->index] = place;
    return &naming->places[location->index];
}

static uint32_t learn_bridge(struct naming *naming, const struct place *place, uint32_t next)
{
    struct located found;
    struct code_address none = {0};
    if (!locator_describe_tail_call(
            place->address, next == TOP_OF_STACK ? none : naming->places[next - FIRST_NEXT].address,
            &found))
        return NO_BRIDGE;
    naming->bridges = must_grow(naming->bridges, &naming->bridge_capacity, naming->bridge_count + 1,
                                sizeof *place);
    naming->bridges[naming->bridge_count] = make_place(naming, &found);
    return FIRST_BRIDGE + naming->bridge_count++;
}

static void cross_bridge(struct naming *naming, struct level *level, struct place *place,
                         uint32_t next, stack_id base)
{
    if (place->last_next != next) {
        uint64_t key = (uint64_t)(place - naming->places) << 32 | next;
        place->last_next = next;
        place->last_bridge = map_get(&naming->bridge_index, key);
        if (!place->last_bridge) {
            place->last_bridge = learn_bridge(naming, place, next);
            map_set(&naming->bridge_index, key, place->last_bridge);
        }
    }
    if (place->last_bridge == NO_BRIDGE)
        return;
    /* Filters see bridges under either rule, so that totals agree. */
    const struct place *bridge = &naming->bridges[place->last_bridge - FIRST_BRIDGE];
    level->matches |= bridge->matches;
    if (naming->filter->site == SITE_OWN)
        descend(naming, level, bridge, base);
}

/* Takes in any tail call between the stack's location `at` and the next. Both have been found. */
static inline void leave_place(struct naming *naming, struct level *level,
                               const struct memgc_trace_stack *stack, size_t at, stack_id base)
{
    struct place *place = &naming->places[stack->locations[at]->index];
    if (!place->may_have_bridge)
        return;
    uint32_t next =
        at + 1 < stack->depth ? FIRST_NEXT + stack->locations[at + 1]->index : TOP_OF_STACK;
    if (place->last_next != next || place->last_bridge != NO_BRIDGE)
        cross_bridge(naming, level, place, next, base);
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
        if (i > 0)
            leave_place(naming, &level, stack, i - 1, trail->levels[0].whole);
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
    for (;;) {
        leave_place(naming, level, stack, at, STACK_ROOT);
        if (++at == stack->depth)
            return true;
        place = &naming->places[stack->locations[at]->index];
        if (place->kind == PLACE_MIXED)
            descend(naming, level, place, STACK_ROOT);
        else if (!level->passage.via)
            level->passage.via = place->level.passage.via;
    }
}

stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    struct trail *trail = follow_trail(naming, event);
    bool is_allocation = event->kind == MEMGC_TRACE_ALLOCATION;
    struct level level;
    if (!is_allocation || naming->walks_whole_stacks || naming->has_interpreter ||
        !walk_top(naming, stack_of(event), &level)) {
        const struct memgc_trace_stack *stack = stack_of(event);
        level = walk_whole(naming, trail, stack);
        /* The top of a CPU sample's stack is no call. */
        if (is_allocation && stack->depth > 0)
            leave_place(naming, &level, stack, stack->depth - 1, trail->levels[0].whole);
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
