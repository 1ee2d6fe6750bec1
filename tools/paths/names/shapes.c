#include "tools/paths/names/shape_nodes.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* This bounds the memory to some 25 MiB. */
enum { MAX_SHAPES = 64 * 1024 };
/* A path that is too deep keeps so many of its first steps, and its last. */
enum { KEPT_DEPTH = 8 };
/* Larger blocks are mostly arrays, which are of one kind whatever their length. */
enum { EXACT_BYTES = 1024 };

static const char gap_label[] = PATH_GAP;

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

static void take_edge(struct shape_cursor *cursor, struct shape_edge *edge)
{
    if (cursor->out.has_offset)
        offsets_add(&edge->offsets, cursor->out.offset);
    if (cursor->out.has_offset && edge->offsets.count > LISTED_OFFSETS) {
        struct shape *items = cursor->shapes->items;
        struct offsets *array = &items[items[edge->from].original].array;
        offsets_span(array, edge->offsets.low, edge->offsets.high);
        array->count = LISTED_OFFSETS + 1;
    }
    cursor->out = (struct pointer_place){0};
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

struct shape_cursor cursor_at_root(struct shapes *shapes, const char *label, bool hex_offsets)
{
    uint32_t root = find_or_add(shapes, NO_SHAPE, NULL, (uintptr_t)label, label);
    shapes->items[root].hex_offsets = hex_offsets;
    return (struct shape_cursor){.shapes = shapes, .shape = root, .last_repeated = NO_SHAPE};
}

static uint32_t variant_of(struct shapes *shapes, uint32_t number)
{
    if (shapes->items[number].original != number)
        return number;
    uint32_t variant = find_or_add(shapes, number, NULL, KIND_VARIANT, NULL);
    struct shape *shape = &shapes->items[variant];
    shape->in.from = shapes->items[number].in.from;
    shape->kind = shapes->items[number].kind;
    shape->depth = shapes->items[number].depth;
    shape->original = number;
    return variant;
}

void cursor_repeat(struct shape_cursor *cursor, uint64_t repeats)
{
    if (cursor->last_repeated == NO_SHAPE)
        return;
    struct shape *shape = &cursor->shapes->items[cursor->last_repeated];
    cursor->runs[shape->depth] += repeats;
    shape->longest_run = MAX(shape->longest_run, cursor->runs[shape->depth]);
}

/* Whether two shapes are reached by the same steps, variants or not, from below that depth. */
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

static void go_back(struct shape_cursor *cursor, uint32_t to)
{
    /* One large block that holds another is seldom a list, so it is a cycle too. */
    if (to != cursor->shape || cursor->shapes->items[to].kind == (KIND_OF_SIZE | (EXACT_BYTES + 1)))
        to = variant_of(cursor->shapes, to);
    struct shape *items = cursor->shapes->items, *shape = &items[to];
    unsigned i = 0, listed = MIN(shape->loop_count, LISTED_LOOPS);
    while (i < listed && (shape->loops[i].field != cursor->out.field ||
                          !same_steps(items, shape->loops[i].from, cursor->shape, shape->depth)))
        i++;
    if (i == listed)
        shape->loop_count = listed + 1;
    if (i == listed && i < LISTED_LOOPS)
        shape->loops[i] = (struct shape_edge){.from = cursor->shape, .field = cursor->out.field};
    if (i < LISTED_LOOPS)
        take_edge(cursor, &shape->loops[i]);
    cursor->out = (struct pointer_place){0};
    cursor->shape = cursor->last_repeated = to;
    cursor->repeats++;
    cursor_repeat(cursor, 1);
}

static void leave_gap(struct shape_cursor *cursor, unsigned depth)
{
    const struct shape *items = cursor->shapes->items;
    uint32_t kept = cursor->shape;
    while (items[kept].depth > depth)
        kept = items[kept].in.from;
    cursor->shape = find_or_add(cursor->shapes, kept, NULL, KIND_GAP, gap_label);
    cursor->out = (struct pointer_place){0};
    cursor->last_repeated = NO_SHAPE;
}

void cursor_skip(struct shape_cursor *cursor)
{
    leave_gap(cursor, SHAPE_MAX_DEPTH - 1);
}

static void enter(struct shape_cursor *cursor, uint64_t kind, const char *label)
{
    struct shapes *shapes = cursor->shapes;
    if (shapes->keys.count >= MAX_SHAPES) {
        leave_gap(cursor, 0);
        return;
    }
    for (uint32_t at = cursor->shape; shapes->items[at].depth > 0; at = shapes->items[at].in.from) {
        if (shapes->items[at].kind == kind) {
            go_back(cursor, at);
            return;
        }
    }
    if (shapes->items[cursor->shape].depth == SHAPE_MAX_DEPTH)
        leave_gap(cursor, KEPT_DEPTH);
    cursor->shape = find_or_add(shapes, cursor->shape, cursor->out.field, kind, label);
    take_edge(cursor, &shapes->items[cursor->shape].in);
    cursor->runs[shapes->items[cursor->shape].depth] = 0;
}

void cursor_enter(struct shape_cursor *cursor, const char *label, const char *kind)
{
    enter(cursor, (uintptr_t)kind, label);
}

void cursor_enter_block(struct shape_cursor *cursor, uint64_t bytes)
{
    enter(cursor, KIND_OF_SIZE | MIN(bytes, EXACT_BYTES + 1), NULL);
    struct shape *shape = &cursor->shapes->items[cursor->shapes->items[cursor->shape].original];
    shape->least_bytes = MIN(shape->least_bytes, bytes);
    shape->most_bytes = MAX(shape->most_bytes, bytes);
}

void cursor_finish(struct shape_cursor *cursor)
{
    enter(cursor, KIND_END, NULL);
}

void shapes_free(struct shapes *shapes)
{
    free(shapes->items);
    interner_free(&shapes->keys);
    interner_free(&shapes->texts);
}
