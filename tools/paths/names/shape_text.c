#include "tools/paths/names/shape_nodes.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
