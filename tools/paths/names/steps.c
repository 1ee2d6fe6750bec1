#include "tools/paths/names/steps.h"

#include "base/hash.h"
#include "tools/support/memory.h"

#include <sys/param.h>

enum {
    /* Bounds the memory to some 20 MiB. The first steps of a path, which say the most, have twice
     * the allowance. */
    MOST_STEPS = 32 * 1024,
    SHALLOW_DEPTH = 3,
    /* A path that is too deep keeps so many steps, a gap, and its last. */
    KEPT_DEPTH = STEP_MOST_DEPTH - 2,
    /* In a block as small as this, words that point to plain data are taken for fields. */
    STRUCT_BYTES = 64,
    ARRAY_MARGIN_BYTES = 8,
};

/* A step's detail is 0, an offset or a size with one of these bits, or that of an array's record.
 */
enum { DETAIL_OFFSET = 1 << 28, DETAIL_SIZE = 1 << 29, DETAIL_ARRAY = 1 << 30 };

static bool has_offsets(const struct hop *hop)
{
    return hop->form >= HOP_CLASS && hop->form <= HOP_MODULE;
}

static uint32_t find_or_add(struct steps *steps, uint32_t parent, const struct hop *hop,
                            uint64_t detail)
{
    const uint64_t key[] = {parent, hop->form, hop->kind, (uintptr_t)hop->field, detail};
    size_t count = steps->keys.count;
    uint32_t number = intern(&steps->keys, key, sizeof key);
    if (number < count)
        return number;
    GROW(steps->items, steps->capacity, count + 1);
    steps->items[number] = (struct step){.parent = parent,
                                         .depth = count ? steps->items[parent].depth + 1 : 0,
                                         .hop = *hop,
                                         .detail = detail,
                                         .least_bytes = UINT64_MAX};
    return number;
}

void steps_init(struct steps *steps)
{
    find_or_add(steps, TOP_STEP, &(struct hop){.form = HOP_ROOT}, 0);
}

void steps_free(struct steps *steps)
{
    free(steps->items);
    interner_free(&steps->keys);
}

uint32_t steps_root(struct steps *steps, const char *label)
{
    return find_or_add(steps, TOP_STEP, &(struct hop){HOP_ROOT, (uintptr_t)label, label, NULL}, 0);
}

uint32_t steps_ancestor(const struct steps *steps, uint32_t step, unsigned depth)
{
    while (steps->items[step].depth > depth)
        step = steps->items[step].parent;
    return step;
}

unsigned steps_common_depth(const struct steps *steps, uint32_t a, uint32_t b)
{
    const struct step *items = steps->items;
    while (a != b) {
        if (items[a].depth > items[b].depth)
            a = items[a].parent;
        else
            b = items[b].parent;
    }
    return items[a].depth;
}

static void enter_gap(struct steps *steps, struct move *move, unsigned depth)
{
    uint32_t kept = steps_ancestor(steps, move->step, depth);
    if (steps->items[kept].hop.form != HOP_GAP)
        kept = find_or_add(steps, kept, &(struct hop){.form = HOP_GAP}, 0);
    move->step = kept;
    move->kept_depth = MIN(move->kept_depth, steps->items[kept].depth - 1);
}

/* The earlier step of the path that has this hop, or TOP_STEP. Containers of one type hold all
 * kinds of things, so to meet one again is no cycle. */
static uint32_t find_repeat(const struct steps *steps, uint32_t at, const struct hop *hop,
                            uint64_t detail)
{
    for (; at != TOP_STEP; at = steps->items[at].parent) {
        const struct step *step = &steps->items[at];
        if (step->hop.form == hop->form && step->hop.kind == hop->kind &&
            step->hop.field == hop->field && step->detail == detail)
            return at;
        if (hop->form == HOP_CONTAINER)
            break;
    }
    return TOP_STEP;
}

static void take_hop(struct steps *steps, struct move *move, const struct hop *hop, uint64_t detail)
{
    uint32_t repeat = find_repeat(steps, move->step, hop, detail);
    unsigned depth = steps->items[move->step].depth;
    if (repeat != TOP_STEP && hop->form == HOP_CONTAINER)
        return; /* a link from one node to the next */
    if (repeat != TOP_STEP) {
        move->left_at = move->step;
        move->step = repeat;
        move->kept_depth = MIN(move->kept_depth, steps->items[repeat].depth - 1);
        return;
    }
    if (depth >= KEPT_DEPTH)
        enter_gap(steps, move, KEPT_DEPTH);
    const uint64_t key[] = {move->step, hop->form, hop->kind, (uintptr_t)hop->field, detail};
    if (steps->keys.count >= (depth < SHALLOW_DEPTH ? 2U : 1U) * MOST_STEPS &&
        !interner_find(&steps->keys, key, sizeof key))
        enter_gap(steps, move, KEPT_DEPTH);
    else
        move->step = find_or_add(steps, move->step, hop, detail);
}

/* Without types, the elements of an array are told from the fields of a struct by their targets:
 * pointers to blocks of one size make one step. */
static uint32_t detail_of(const struct hop *hop, const struct pointer_facts *facts)
{
    bool is_struct = hop->form == HOP_CLASS ||
                     (hop->form == HOP_SIZE && hop->kind <= STRUCT_BYTES && facts->target_is_leaf);
    if (is_struct && facts->offset < HOP_EXACT_BYTES)
        return DETAIL_OFFSET | facts->offset;
    if (facts->target_bytes > HOP_EXACT_BYTES)
        return DETAIL_SIZE | (HOP_EXACT_BYTES + 1);
    return DETAIL_SIZE |
           (facts->target_is_leaf && hop->form != HOP_MODULE ? 0 : facts->target_bytes);
}

static bool is_loop(const struct steps *steps, uint32_t from, const struct route *route,
                    const struct pointer_facts *facts)
{
    const struct hop *first = &route->hops[0];
    if (first->kind != facts->target_kind || first->kind == 0 || facts->source_bytes == 0 ||
        (first->form == HOP_SIZE && first->kind > HOP_EXACT_BYTES) ||
        steps->items[from].hop.form == HOP_GAP)
        return false;
    for (size_t i = 0; i < route->length; i++)
        if (route->hops[i].form == HOP_CONTAINER)
            return false;
    return true;
}

struct move steps_follow(struct steps *steps, uint32_t from, const struct route *route,
                         const struct pointer_facts *facts)
{
    struct move move = {.step = from, .kept_depth = steps->items[from].depth};
    if (route->length == 0 || (move.is_loop = is_loop(steps, from, route, facts)))
        return move;
    const struct hop *last = &route->hops[route->length - 1];
    uint32_t detail = has_offsets(last) ? detail_of(last, facts) : 0;
    struct cached_move *cached =
        &steps->cache[hash_word((uintptr_t)route + hash_word((uint64_t)from << 32 | detail)) %
                      MOVE_CACHE_SLOTS];
    if (cached->route == route && cached->from == from && cached->detail == detail)
        return cached->move;
    for (const struct hop *hop = route->hops; hop <= last; hop++)
        take_hop(steps, &move, hop, hop == last ? detail : 0);
    *cached = (struct cached_move){route, from, detail, move};
    return move;
}

static void offsets_add(struct offsets *offsets, uint64_t offset)
{
    offsets->low = offsets->count ? MIN(offsets->low, offset) : offset;
    offsets->high = MAX(offsets->high, offset);
    for (unsigned i = 0; i < MIN(offsets->count, LISTED_OFFSETS); i++)
        if (offsets->listed[i] == offset)
            return;
    unsigned at = offsets->count;
    offsets->count = MIN(at + 1, LISTED_OFFSETS + 1);
    if (at >= LISTED_OFFSETS)
        return;
    for (; at > 0 && offsets->listed[at - 1] > offset; at--)
        offsets->listed[at] = offsets->listed[at - 1];
    offsets->listed[at] = offset;
}

static void note_extent(struct step *step, const struct pointer_facts *facts)
{
    offsets_add(&step->offsets, facts->offset);
    step->least_bytes = MIN(step->least_bytes, facts->source_bytes);
    step->most_bytes = MAX(step->most_bytes, facts->source_bytes);
}

static void note_offset(struct steps *steps, uint32_t number, const struct pointer_facts *facts)
{
    note_extent(&steps->items[number], facts);
    const struct step step = steps->items[number];
    if (step.offsets.count <= LISTED_OFFSETS || step.hop.form == HOP_MODULE)
        return;
    uint32_t array = step.array ?: find_or_add(steps, step.parent, &step.hop, DETAIL_ARRAY);
    steps->items[number].array = array;
    note_extent(&steps->items[array], facts);
    steps->items[array].offsets.low = MIN(steps->items[array].offsets.low, step.offsets.low);
    steps->items[array].offsets.high = MAX(steps->items[array].offsets.high, step.offsets.high);
    steps->items[array].offsets.count = LISTED_OFFSETS + 1;
}

static void note_loop(struct step *step, const struct route *route, uint64_t offset)
{
    if (step->loop_count > 0 && step->loops[0]->hops[0].kind != route->hops[0].kind)
        return;
    offsets_add(&step->loop_offsets, offset);
    unsigned i = 0, listed = MIN(step->loop_count, LISTED_LOOPS);
    while (i < listed && step->loops[i] != route)
        i++;
    if (i == listed)
        step->loop_count = listed + 1;
    if (i == listed && i < LISTED_LOOPS)
        step->loops[i] = route;
}

static struct run repeat_at(struct run run, unsigned depth)
{
    return (struct run){run.depth == depth ? run.count + 1 : 1, depth};
}

struct run steps_note_block(struct steps *steps, struct move move, const struct route *route,
                            const struct pointer_facts *facts, bool is_guess, struct run run)
{
    struct step *step = &steps->items[move.step];
    if (move.is_loop) {
        note_loop(step, route, facts->offset);
        run = repeat_at(run, step->depth);
        step->longest_loop = MAX(step->longest_loop, run.count);
        return run;
    }
    if (move.left_at != TOP_STEP) {
        struct step *last = &steps->items[move.left_at];
        run = repeat_at(run, move.kept_depth);
        last->cycle_top = steps_ancestor(steps, move.left_at, move.kept_depth + 1);
        last->longest_cycle = MAX(last->longest_cycle, run.count + 1U);
    }
    if (route->length > 0 || facts->source_bytes == 0)
        step->guesses += is_guess ? 1 : -1;
    if (route->length > 0 && has_offsets(&step->hop))
        note_offset(steps, move.step, facts);
    return run;
}

static void sharers_add(struct sharers *sharers, uint32_t step)
{
    unsigned listed = MIN(sharers->count, LISTED_SHARERS);
    for (unsigned i = 0; i < listed; i++)
        if (sharers->steps[i] == step)
            return;
    if (listed < LISTED_SHARERS)
        sharers->steps[listed] = step;
    sharers->count = listed + 1;
}

void steps_note_sharer(struct steps *steps, uint32_t own, uint32_t other, unsigned depth)
{
    if (steps->items[other].depth <= depth)
        return;
    other = steps_ancestor(steps, other, depth + 1);
    sharers_add(&steps->items[own].sharers, other);
    sharers_add(&steps->items[steps_ancestor(steps, own, depth + 1)].sharers_below, other);
}

uint32_t steps_array_of(const struct steps *steps, uint32_t number)
{
    const struct step *step = &steps->items[number];
    const uint64_t key[] = {step->parent, step->hop.form, step->hop.kind, 0, DETAIL_ARRAY};
    uint32_t array = interner_find(&steps->keys, key, sizeof key);
    const struct offsets *extent = array ? &steps->items[array - 1].offsets : NULL;
    /* A struct that is as large as an array has its few fields outside the array's extent. */
    return extent && step->offsets.high + ARRAY_MARGIN_BYTES >= extent->low &&
                   step->offsets.low <= extent->high + ARRAY_MARGIN_BYTES
               ? array - 1
               : number;
}
