#include "tools/paths/names/shapes.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NO_SHAPE UINT32_MAX

/* A shape's kind is the address of a type's interned name, one of these, or a block's size with the
 * top bit set. */
enum { KIND_END, KIND_GAP, KIND_VARIANT };
#define KIND_OF_SIZE (UINT64_C(1) << 63)

enum { LISTED_OFFSETS = 3, LISTED_LOOPS = 4 };

struct offsets {
    unsigned count; /* one more than are listed, if there are more */
    uint64_t listed[LISTED_OFFSETS];
    uint64_t low, high;
};

/* The pointers in one shape that lead to another. */
struct shape_edge {
    uint32_t from;
    const char *field;
    struct offsets offsets;
};

struct shape {
    struct shape_edge in; /* from NO_SHAPE for a root */
    uint64_t kind;
    const char *label; /* NULL for blocks that have only a size */
    uint64_t least_bytes, most_bytes;
    struct offsets array; /* spans the edges out that have too many offsets to list */
    unsigned depth;
    bool hex_offsets;

    /* A path that returns here through other shapes goes on from a variant of this one, so that
     * only such paths show the cycle. A variant's original has the members above. */
    uint32_t original; /* the shape itself, unless it is a variant */
    struct shape_edge loops[LISTED_LOOPS];
    unsigned loop_count; /* one more than are listed, if there are more */
    uint64_t longest_run;

    const char *text; /* once it has been asked for */
};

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
        GROW(shapes->items, shapes->capacity, count + 1);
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
    /* One large block that holds another is seldom a list, so it gets a variant too. */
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

static void write_offsets(FILE *out, const struct shape *from, const struct offsets *offsets)
{
    const struct offsets *array = &from->array;
    if (array->count > 0 && offsets->low >= array->low && offsets->high <= array->high) {
        fprintf(out, from->hex_offsets ? "+%#" PRIx64 "..%#" PRIx64 : "+%" PRIu64 "..%" PRIu64,
                array->low, array->high);
        return;
    }
    for (unsigned i = 0; i < MIN(offsets->count, LISTED_OFFSETS); i++)
        fprintf(out, from->hex_offsets ? "%c%#" PRIx64 : "%c%" PRIu64, i == 0 ? '+' : '|',
                offsets->listed[i]);
}

static void write_label(FILE *out, const struct shape *shape)
{
    if (shape->label)
        fputs(shape->label, out);
    else
        fprintf(out, PATH_SIZE_OPEN "%s%" PRIu64 PATH_SIZE_UNIT PATH_SIZE_CLOSE,
                shape->least_bytes < shape->most_bytes ? "up to " : "", shape->most_bytes);
}

/* Such as `Account.statement`, `[56 B]+8` or `std::map`. */
static void write_step(FILE *out, const struct shape *items, const struct shape_edge *edge)
{
    const struct shape *from = &items[items[edge->from].original];
    write_label(out, from);
    if (edge->field)
        fprintf(out, ".%s", edge->field);
    if (edge->offsets.count > 0)
        write_offsets(out, from, &edge->offsets);
}

/* The steps from the shape at that depth, down to and with `last`. */
static void write_cycle(FILE *out, const struct shape *items, const struct shape_edge *last,
                        unsigned depth)
{
    const struct shape *from = &items[items[last->from].original];
    if (from->depth > depth) {
        write_cycle(out, items, &from->in, depth);
        fputs(PATH_ARROW, out);
    }
    write_step(out, items, last);
}

/* An original has only loops of one step, which share their label: `node.left|right`. */
static void write_loops(FILE *out, const struct shape *items, const struct shape *shape)
{
    bool is_variant = shape != &items[shape->original];
    if (shape->loop_count == 0)
        return;
    fputs(is_variant ? PATH_ARROW "(" : PATH_ARROW, out);
    for (unsigned i = 0; i < MIN(shape->loop_count, LISTED_LOOPS); i++) {
        const struct shape_edge *loop = &shape->loops[i];
        if (i > 0)
            fputs(is_variant ? " | " : "|", out);
        if (i > 0 && !is_variant && loop->field)
            fputs(loop->field, out);
        else
            write_cycle(out, items, loop, shape->depth);
    }
    if (shape->loop_count > LISTED_LOOPS)
        fputs(is_variant ? " | " PATH_GAP : "|" PATH_GAP, out);
    if (is_variant)
        fputc(')', out);
    if (shape->longest_run > 1)
        fprintf(out, PATH_REPEATS "%" PRIu64, shape->longest_run);
}

static void write_path(FILE *out, const struct shape *items, uint32_t number)
{
    const struct shape *shape = &items[items[number].original];
    if (shape->depth == 0)
        return;
    write_path(out, items, shape->in.from);
    if (shape->depth > 1)
        fputs(PATH_ARROW, out);
    write_step(out, items, &shape->in);
    write_loops(out, items, shape);
    if (shape != &items[number])
        write_loops(out, items, &items[number]);
}

/* The root and the last fields say the most, so it is the middle that goes. */
static void shorten(char *text, size_t length, size_t most_bytes)
{
    static const char gap[] = " " PATH_GAP " ";
    size_t part = (most_bytes - sizeof gap) / 2;
    char *head_end = text + part, *tail = text + length - part;
    while ((*head_end & 0xc0) == 0x80) /* inside a character */
        head_end--;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    memmove(mempcpy(head_end, gap, strlen(gap)), tail, strlen(tail) + 1);
}

const char *shapes_text(struct shapes *shapes, uint32_t number, size_t most_bytes)
{
    struct shape *shape = &shapes->items[number];
    if (shape->text)
        return shape->text;
    char *text;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    write_path(out, shapes->items, number);
    if (shape->kind == KIND_GAP)
        fputs(PATH_ARROW PATH_GAP, out);
    fclose(out);
    if (length >= most_bytes)
        shorten(text, length, most_bytes);
    shape->text = intern_text(&shapes->texts, must(text));
    free(text);
    return shape->text;
}

void shapes_free(struct shapes *shapes)
{
    free(shapes->items);
    interner_free(&shapes->keys);
    interner_free(&shapes->texts);
}
