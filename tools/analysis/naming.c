/* Turns a file's locations into frames, and its stacks into nodes of the tree. */
#include "tools/analysis/state.h"

#include "tools/analysis/own_site.h"
#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"
#include "trace/facts.h"

#include <stdlib.h>
#include <sys/param.h>

/* A frame that --hide does not take out, with what the choice of a site needs to know of it. */
struct shown_frame {
    struct frame_traits traits;
    frame_id frame;
    stack_id alone; /* the stack of this frame only, once it has been needed */
    bool is_allocator;
};

/* The result for the outermost locations of a stack, up to some depth. */
struct prefix {
    struct skipped_frames skipped;
    struct skipped_frames skipped_inside; /* until there is an own site, by the inner roles */
    stack_id whole; /* once there is an own site, without the frames of libraries */
    stack_id site;  /* until there is one, the library's site, or else the innermost frame that is
                       no allocator's */
    uint8_t matches;
    bool has_own_site;
    bool has_library_site; /* a frame that would be the site if installed code were the user's */
};

enum location_kind {
    LOCATION_UNKNOWN,
    LOCATION_DECIDES, /* it has a site, whatever called it */
    LOCATION_LIBRARY, /* all of it is a library's */
    LOCATION_MIXED,
};

/* What has been learnt of one of the file's locations. */
struct known_location {
    uint8_t kind;
    uint8_t matches; /* FILTER_FOCUS and FILTER_IGNORE */
    uint16_t shown_count;
    uint32_t first_shown;
    struct prefix prefix; /* for walk_top(): the result for this location alone */
};

/* The last stack of one kind of event in one domain. prefixes[n] is for its first n locations. */
struct last_stack {
    struct prefix *prefixes;
    size_t capacity;
    size_t valid; /* how many locations it still describes */
    bool cut;
};

/* Matching patterns is slow, and a function has many locations. */
struct known_function {
    struct frame_traits traits;
    unsigned matches;
    bool is_allocator;
};

struct naming {
    struct stacks *stacks;
    const struct filter *filter;
    enum analysis_depth depth;
    bool walks_whole_stacks;
    bool has_interpreter; /* in the present file; a native frame then decides nothing by itself */
    const struct language *interpreters[LOCATION_ID_INTERPRETERS]; /* by number */
    struct installation installation; /* of the present file; its texts are interned */
    struct locator *locator;
    struct interner functions; /* numbers each function with its file, module and installation */
    struct known_function *known_functions;
    size_t function_capacity;

    struct known_location *locations; /* by the reader's index */
    size_t location_capacity;
    struct shown_frame *shown_frames;
    size_t shown_count;
    size_t shown_capacity;
    struct last_stack *last_stacks;
    size_t last_stack_capacity;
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
    naming_begin_file(naming, "");
    return naming;
}

void naming_begin_file(struct naming *naming, const char *program)
{
    naming->installation.program = intern_text(&naming->stacks->names, program);
    naming_expect_packages(naming, "");
}

void naming_expect_packages(struct naming *naming, const char *prefix)
{
    naming->installation.environment = intern_text(&naming->stacks->names, prefix);
}

void naming_expect_interpreter(struct naming *naming, uint64_t number, const char *name)
{
    naming->has_interpreter = true;
    if (number < LOCATION_ID_INTERPRETERS)
        naming->interpreters[number] = language_named(name);
}

void naming_end_file(struct naming *naming)
{
    naming->has_interpreter = false;
    memset(naming->interpreters, 0, sizeof naming->interpreters);
    for (size_t i = 0; i < naming->last_stack_capacity; i++)
        naming->last_stacks[i].valid = 0;
    for (size_t i = 0; i < naming->location_capacity; i++)
        naming->locations[i].kind = LOCATION_UNKNOWN;
    naming->shown_count = 0;
}

void naming_destroy(struct naming *naming)
{
    for (size_t i = 0; i < naming->last_stack_capacity; i++)
        free(naming->last_stacks[i].prefixes);
    free(naming->last_stacks);
    free(naming->locations);
    free(naming->shown_frames);
    free(naming->known_functions);
    interner_free(&naming->functions);
    free(naming);
}

static struct known_function classify(struct naming *naming, const struct frame *frame,
                                      const char *module, const struct language *interpreter)
{
    const struct installation *process = &naming->installation;
    const void *key[] = {frame->function, frame->file,      module,
                         interpreter,     process->program, process->environment};
    size_t known = naming->functions.count;
    uint32_t number = intern(&naming->functions, key, sizeof key);
    if (number < known)
        return naming->known_functions[number];

    char *qualified = interpreter ? must_strdup(frame->function)
                                  : qualified_name(frame->function, TEMPLATES_DROPPED);
    /* In a trace that gives no modules, a frame without a line has its module for a file. */
    const char *path = module ? module : interpreter ? "" : frame->file;
    const struct frame_names names = {frame->function, qualified, frame->file, path, interpreter};
    struct known_function result = {.matches = filter_match_frame(naming->filter, &names),
                                    .is_allocator = language_is_allocator(&names)};
    if (naming->filter->site == SITE_OWN)
        result.traits =
            own_site_classify(naming->filter, naming->stacks, &names, process, result.is_allocator);
    else
        result.traits.role = result.is_allocator ? ROLE_WRAPPER : ROLE_OWN;
    result.traits.module = naming->filter->site == SITE_OWN ? module : NULL;
    free(qualified);
    GROW(naming->known_functions, naming->function_capacity, number + 1);
    return naming->known_functions[number] = result;
}

/* For a frame in no module. Generated machine code lies in none either, but it has no line. */
static const struct language *interpreter_of(const struct naming *naming, uint64_t location_id,
                                             const struct memgc_trace_frame *frame)
{
    return frame->line > 0 ? naming->interpreters[location_id_interpreter(location_id)] : NULL;
}

static void add_frame(struct naming *naming, struct known_location *known,
                      const struct memgc_trace_frame *source, const char *module,
                      uint64_t location_id)
{
    char *demangled = language_demangle(source->function);
    frame_id frame = stacks_frame(naming->stacks, demangled ? demangled : source->function,
                                  source->file, source->line);
    free(demangled);
    struct known_function found =
        classify(naming, &naming->stacks->frames[frame], module,
                 module ? NULL : interpreter_of(naming, location_id, source));
    known->matches |= found.matches;
    if (found.matches & FILTER_HIDE)
        return;

    APPEND(naming->shown_frames, naming->shown_count, naming->shown_capacity,
           (struct shown_frame){
               .traits = found.traits, .frame = frame, .is_allocator = found.is_allocator});
    known->shown_count++;
    if (own_site_is_certain(&found.traits))
        known->kind = LOCATION_DECIDES;
    else if ((found.traits.role != ROLE_LIBRARY || found.traits.is_in_claimed_package) &&
             known->kind == LOCATION_LIBRARY)
        known->kind = LOCATION_MIXED;
}

static inline stack_id push(struct naming *naming, stack_id parent, struct shown_frame *shown)
{
    if (naming->depth != ANALYSIS_SITES)
        return stacks_push(naming->stacks, parent, shown->frame);
    if (shown->alone == STACK_ROOT)
        shown->alone = stacks_push(naming->stacks, STACK_ROOT, shown->frame);
    return shown->alone;
}

/* For a stack that has no frame of the user's so far. */
static inline void descend_in_library(struct naming *naming, struct prefix *prefix,
                                      struct shown_frame *shown)
{
    const struct frame_traits *traits = &shown->traits;
    prefix->whole = push(naming, prefix->whole, shown);
    if (traits->is_interpreted)
        prefix->has_library_site = false;
    if (naming->filter->site == SITE_OWN &&
        own_site_advance(&prefix->skipped_inside, traits, traits->inner_role)) {
        prefix->site = prefix->whole;
        prefix->has_library_site = true;
    } else if (!prefix->has_library_site && !shown->is_allocator) {
        prefix->site = prefix->whole;
    }
}

/* `base` is what the stack begins with. Own sites leave out the frames that lead to the first.
 * Without one, an interpreted line of a library says more than the native code below it. */
static inline void descend(struct naming *naming, struct prefix *prefix,
                           const struct known_location *known, stack_id base)
{
    struct shown_frame *shown = &naming->shown_frames[known->first_shown];
    prefix->matches |= known->matches;
    for (const struct shown_frame *end = shown + known->shown_count; shown < end; shown++) {
        if (shown->traits.is_interpreted && !prefix->skipped.in_interpreter &&
            !prefix->has_own_site)
            prefix->whole = base;
        if (own_site_advance(&prefix->skipped, &shown->traits, shown->traits.role)) {
            bool restarts = !prefix->has_own_site && naming->filter->site == SITE_OWN;
            prefix->site = prefix->whole = push(naming, restarts ? base : prefix->whole, shown);
            prefix->has_own_site = true;
        } else if (prefix->skipped.in_interpreter && !shown->traits.is_interpreted) {
            continue;
        } else if (!prefix->has_own_site) {
            descend_in_library(naming, prefix, shown);
        } else if (shown->traits.role != ROLE_LIBRARY) {
            prefix->whole = push(naming, prefix->whole, shown);
        }
    }
}

static struct known_location *learn_location(struct naming *naming,
                                             const struct memgc_trace_location *location)
{
    struct located found;
    locator_describe(naming->locator, location, &found);
    const struct memgc_trace_module *module = found.address.module;
    const char *path = module ? intern_text(&naming->stacks->names, module->path) : NULL;
    struct known_location known = {.kind = LOCATION_LIBRARY, .first_shown = naming->shown_count};
    for (size_t i = 0; i < found.frame_count; i++)
        add_frame(naming, &known, &found.frames[i], path, location->id);
    if (!naming->walks_whole_stacks)
        descend(naming, &known.prefix, &known, STACK_ROOT);
    GROW(naming->locations, naming->location_capacity, location->index + 1);
    naming->locations[location->index] = known;
    return &naming->locations[location->index];
}

static inline struct known_location *find_location(struct naming *naming,
                                                   const struct memgc_trace_location *location)
{
    if (location->index < naming->location_capacity &&
        naming->locations[location->index].kind != LOCATION_UNKNOWN)
        return &naming->locations[location->index];
    return learn_location(naming, location);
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

/* Returns the last stack of the event's kind, valid as far as the new one is the same. */
static inline struct last_stack *update_last_stack(struct naming *naming,
                                                   const struct memgc_trace_event *event)
{
    size_t index = event->kind == MEMGC_TRACE_ALLOCATION ? event->domain + 1 : 0;
    GROW(naming->last_stacks, naming->last_stack_capacity, index + 1);
    struct last_stack *last = &naming->last_stacks[index];
    const struct memgc_trace_stack *stack = stack_of(event);
    last->valid = last->cut == stack->cut ? MIN(last->valid, stack->common_prefix) : 0;
    last->cut = stack->cut;
    return last;
}

static struct prefix walk_whole(struct naming *naming, struct last_stack *last,
                                const struct memgc_trace_stack *stack)
{
    GROW(last->prefixes, last->capacity, stack->depth + 1);
    if (last->valid == 0)
        last->prefixes[0] =
            (struct prefix){.whole = stack->cut ? placeholder(naming, "<cut>") : STACK_ROOT};

    struct prefix prefix = last->prefixes[last->valid];
    for (size_t i = last->valid; i < stack->depth; i++) {
        const struct known_location *known = find_location(naming, stack->locations[i]);
        descend(naming, &prefix, known, last->prefixes[0].whole);
        last->prefixes[i + 1] = prefix;
    }
    last->valid = stack->depth;
    return prefix;
}

/* Finds an allocation's site without looking at its callers, if it is near the top. */
static inline bool walk_top(struct naming *naming, const struct memgc_trace_stack *stack,
                            struct prefix *prefix)
{
    enum { NEAR = 24 };
    size_t farthest = stack->depth - MIN(stack->depth, NEAR), at = stack->depth;
    const struct known_location *known;
    do {
        if (at == farthest)
            return false;
        known = find_location(naming, stack->locations[--at]);
    } while (known->kind != LOCATION_DECIDES);

    *prefix = known->prefix;
    while (++at < stack->depth) {
        known = &naming->locations[stack->locations[at]->index];
        if (known->kind == LOCATION_MIXED) {
            descend(naming, prefix, known, STACK_ROOT);
            continue;
        }
        own_site_enter_library(&prefix->skipped);
        if (!prefix->skipped.via)
            prefix->skipped.via = known->prefix.skipped.via;
    }
    return true;
}

stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    struct last_stack *last = update_last_stack(naming, event);
    bool is_allocation = event->kind == MEMGC_TRACE_ALLOCATION;
    struct prefix prefix;
    if (!is_allocation || naming->walks_whole_stacks || naming->has_interpreter ||
        !walk_top(naming, stack_of(event), &prefix)) {
        prefix = walk_whole(naming, last, stack_of(event));
        if (!filter_admits_stack(naming->filter, prefix.matches))
            return STACK_ROOT;
    }

    if (naming->filter->site == SITE_OWN && (prefix.has_own_site || prefix.has_library_site)) {
        struct frame *site = &naming->stacks->frames[naming->stacks->nodes[prefix.site].frame];
        hint_vote(&site->hints[is_allocation ? HINT_OF_BLOCKS : HINT_OF_CPU],
                  prefix.has_own_site ? prefix.skipped.via : prefix.skipped_inside.via,
                  is_allocation ? (double)event->allocation.samples : 1);
        return prefix.site;
    }
    /* Time that is spent in an allocator is the allocator's own. */
    if (is_allocation && prefix.site != STACK_ROOT)
        return prefix.site;
    return prefix.whole != STACK_ROOT ? prefix.whole : placeholder(naming, "<unknown>");
}

frame_id naming_find_innermost(const struct naming *naming, const struct memgc_trace_event *event,
                               stack_id found)
{
    const struct memgc_trace_stack *stack = stack_of(event);
    for (size_t at = stack->depth; at-- > 0;) {
        const struct known_location *known = &naming->locations[stack->locations[at]->index];
        for (size_t i = known->shown_count; i-- > 0;) {
            const struct shown_frame *shown = &naming->shown_frames[known->first_shown + i];
            if (!shown->is_allocator || event->kind != MEMGC_TRACE_ALLOCATION)
                return shown->frame;
        }
    }
    return naming->stacks->nodes[found].frame;
}

stack_id naming_find_native(struct naming *naming, const struct memgc_trace_event *event)
{
    enum { MOST_FRAMES = 8 };
    if (!naming->has_interpreter || event->kind != MEMGC_TRACE_ALLOCATION ||
        naming->filter->site != SITE_OWN)
        return STACK_ROOT;
    const struct memgc_trace_stack *stack = stack_of(event);
    frame_id frames[MOST_FRAMES];
    size_t count = 0;
    for (size_t at = stack->depth; at-- > 0;) {
        const struct known_location *known = &naming->locations[stack->locations[at]->index];
        for (size_t i = known->shown_count; i-- > 0;) {
            const struct shown_frame *shown = &naming->shown_frames[known->first_shown + i];
            if (shown->traits.is_interpreted) {
                stack_id native = STACK_ROOT;
                while (count > 0)
                    native = stacks_push(naming->stacks, native, frames[--count]);
                return native;
            }
            if (shown->traits.hint && count < MOST_FRAMES)
                frames[count++] = shown->frame;
        }
    }
    return STACK_ROOT;
}

void naming_skip_stack(struct naming *naming, const struct memgc_trace_event *event)
{
    update_last_stack(naming, event);
}
