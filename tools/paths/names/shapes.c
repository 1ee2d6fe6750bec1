#include "tools/paths/names/shape.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* This bounds the memory to some 25 MiB. */
enum { MAX_SHAPES = 64 * 1024 };
/* A path that is too deep keeps so many of its first steps, and its last. */
enum { KEPT_DEPTH = 8 };
/* Larger blocks are mostly arrays, which are of one kind whatever their length. */
enum { EXACT_BYTES = 1024 };

static const char gap_label[] = "…";

static void offsets_span(struct offsets *offsets, uint64_t low, uint64_t high)
{
    offsets->low = offsets->count ? MIN(offsets->low, low) : low;
    offsets->high = MAX(offsets->high, high);
}

static void offsets_add(struct offsets *offsets, uint64_t offset)
{
    offsets_span(offsets, offset, offset);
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

static void take_edge(struct walker *walker, struct edge *edge)
{
    if (walker->out.has_offset)
        offsets_add(&edge->offsets, walker->out.offset);
    if (walker->out.has_offset && edge->offsets.count > LISTED_OFFSETS) {
        struct shape *items = walker->shapes->items;
        struct offsets *array = &items[items[edge->from].original].array;
        offsets_span(array, edge->offsets.low, edge->offsets.high);
        array->count = LISTED_OFFSETS + 1;
    }
    walker->out = (struct way_out){0};
}

static uint32_t find_or_add(struct shapes *shapes, uint32_t from, const char *field, uint64_t kind,
                            const char *label)
{
    const uint64_t key[] = {from, (uintptr_t)field, kind};
    size_t count = shapes->keys.count;
    uint32_t number = intern(&shapes->keys, key, sizeof key);
    if (number == count) {
        shapes->items =
            must_grow(shapes->items, &shapes->capacity, count + 1, sizeof *shapes->items);
        shapes->items[number] =
            (struct shape){.in = {.from = from, .field = field},
                           .kind = kind,
                           .label = label,
                           .least_bytes = UINT64_MAX,
                           .depth = from == NO_SHAPE ? 0 : shapes->items[from].depth + 1,
                           .original = number};
    }
    return number;
}

struct walker walker_at_root(struct shapes *shapes, const char *label, bool hex_offsets)
{
    uint32_t root = find_or_add(shapes, NO_SHAPE, NULL, (uintptr_t)label, label);
    shapes->items[root].hex_offsets = hex_offsets;
    return (struct walker){.shapes = shapes, .shape = root, .last_repeated = NO_SHAPE};
}

static uint32_t twin_of(struct shapes *shapes, uint32_t number)
{
    if (shapes->items[number].original != number)
        return number;
    uint32_t twin = find_or_add(shapes, number, NULL, KIND_TWIN, NULL);
    struct shape *shape = &shapes->items[twin];
    shape->in.from = shapes->items[number].in.from;
    shape->kind = shapes->items[number].kind;
    shape->depth = shapes->items[number].depth;
    shape->original = number;
    return twin;
}

void walker_repeat(struct walker *walker, uint64_t turns)
{
    if (walker->last_repeated == NO_SHAPE)
        return;
    struct shape *shape = &walker->shapes->items[walker->last_repeated];
    walker->runs[shape->depth] += turns;
    shape->longest_run = MAX(shape->longest_run, walker->runs[shape->depth]);
}

/* Whether two shapes are reached by the same steps, twins or not, from below that depth. */
static bool same_steps(const struct shape *items, uint32_t a, uint32_t b, unsigned depth)
{
    for (; items[a].depth == items[b].depth; a = items[a].in.from, b = items[b].in.from) {
        const struct shape *left = &items[items[a].original], *right = &items[items[b].original];
        if (left->depth == depth)
            return true;
        if (left->kind != right->kind || left->in.field != right->in.field)
            break;
    }
    return false;
}

static void go_back(struct walker *walker, uint32_t to)
{
    /* One large block that holds another is seldom a list, so it is a detour too. */
    if (to != walker->shape || walker->shapes->items[to].kind == (KIND_OF_SIZE | (EXACT_BYTES + 1)))
        to = twin_of(walker->shapes, to);
    struct shape *items = walker->shapes->items, *shape = &items[to];
    unsigned i = 0, listed = MIN(shape->loop_count, LISTED_LOOPS);
    while (i < listed && (shape->loops[i].field != walker->out.field ||
                          !same_steps(items, shape->loops[i].from, walker->shape, shape->depth)))
        i++;
    if (i == listed)
        shape->loop_count = listed + 1;
    if (i == listed && i < LISTED_LOOPS)
        shape->loops[i] = (struct edge){.from = walker->shape, .field = walker->out.field};
    if (i < LISTED_LOOPS)
        take_edge(walker, &shape->loops[i]);
    walker->out = (struct way_out){0};
    walker->shape = walker->last_repeated = to;
    walker->turns++;
    walker_repeat(walker, 1);
}

static void leave_gap(struct walker *walker, unsigned depth)
{
    const struct shape *items = walker->shapes->items;
    uint32_t kept = walker->shape;
    while (items[kept].depth > depth)
        kept = items[kept].in.from;
    walker->shape = find_or_add(walker->shapes, kept, NULL, KIND_GAP, gap_label);
    walker->out = (struct way_out){0};
    walker->last_repeated = NO_SHAPE;
}

void walker_skip(struct walker *walker)
{
    leave_gap(walker, SHAPE_MAX_DEPTH - 1);
}

static void enter(struct walker *walker, uint64_t kind, const char *label)
{
    struct shapes *shapes = walker->shapes;
    if (shapes->keys.count >= MAX_SHAPES) {
        leave_gap(walker, 0);
        return;
    }
    for (uint32_t at = walker->shape; shapes->items[at].depth > 0; at = shapes->items[at].in.from) {
        if (shapes->items[at].kind == kind) {
            go_back(walker, at);
            return;
        }
    }
    if (shapes->items[walker->shape].depth == SHAPE_MAX_DEPTH)
        leave_gap(walker, KEPT_DEPTH);
    walker->shape = find_or_add(shapes, walker->shape, walker->out.field, kind, label);
    take_edge(walker, &shapes->items[walker->shape].in);
    walker->runs[shapes->items[walker->shape].depth] = 0;
}

void walker_enter(struct walker *walker, const char *label, const char *kind)
{
    enter(walker, (uintptr_t)kind, label);
}

void walker_enter_block(struct walker *walker, uint64_t bytes)
{
    enter(walker, KIND_OF_SIZE | MIN(bytes, EXACT_BYTES + 1), NULL);
    struct shape *shape = &walker->shapes->items[walker->shapes->items[walker->shape].original];
    shape->least_bytes = MIN(shape->least_bytes, bytes);
    shape->most_bytes = MAX(shape->most_bytes, bytes);
}

void walker_finish(struct walker *walker)
{
    enter(walker, KIND_END, NULL);
}

void shapes_free(struct shapes *shapes)
{
    free(shapes->items);
    interner_free(&shapes->keys);
    interner_free(&shapes->texts);
}
