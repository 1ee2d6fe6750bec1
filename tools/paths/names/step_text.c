#include "tools/paths/names/step_text.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

/* The names of those who share get so many columns in all, so that their step is never cut. */
enum { NAMED_SHARERS = 3, SHARERS_COLUMNS = 78 };

size_t path_columns(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += (*text & 0xc0) != 0x80;
    return columns;
}

static char *skip_columns(char *text, size_t columns)
{
    for (; columns > 0; columns--)
        while ((*++text & 0xc0) == 0x80)
            continue;
    return text;
}

char *path_shorten(char *text, size_t most_columns)
{
    size_t columns = path_columns(text), part = (most_columns - 3) / 2;
    if (columns <= most_columns)
        return text;
    char *head_end = skip_columns(text, part), *tail = skip_columns(text, columns - part);
    char *first = strstr(text, PATH_ARROW), *last = strstr(tail, PATH_ARROW);
    if (first && first + strlen(PATH_ARROW) <= head_end && last) { /* whole hops, if it can be */
        for (char *at = first; at && at + strlen(PATH_ARROW) <= head_end;
             at = strstr(at + 1, PATH_ARROW))
            first = at;
        head_end = first + strlen(PATH_ARROW);
        tail = last;
    }
    memmove(mempcpy(head_end, PATH_GAP, strlen(PATH_GAP)), tail, strlen(tail) + 1);
    return text;
}

static void write_offsets(FILE *out, const struct offsets *offsets, bool in_hex)
{
    if (offsets->count > LISTED_OFFSETS) {
        fprintf(out, in_hex ? "+%#" PRIx64 "..%#" PRIx64 : "+%" PRIu64 "..%" PRIu64, offsets->low,
                offsets->high);
        return;
    }
    for (unsigned i = 0; i < offsets->count; i++)
        fprintf(out, in_hex ? "%c%#" PRIx64 : "%c%" PRIu64, i == 0 ? '+' : '|', offsets->listed[i]);
}

static void write_hop(FILE *out, const struct hop *hop, uint64_t least_bytes, uint64_t most_bytes)
{
    if (hop->form == HOP_SIZE)
        fprintf(out, PATH_SIZE_OPEN "%s%" PRIu64 PATH_SIZE_UNIT PATH_SIZE_CLOSE,
                least_bytes < most_bytes ? "up to " : "", most_bytes ?: hop->kind);
    else if (hop->form == HOP_GAP)
        fputs(PATH_GAP, out);
    else if (hop->label)
        fprintf(out, hop->field ? "%s.%s" : "%s", hop->label, hop->field);
}

static const char *arrow_before(const struct step *step)
{
    enum hop_form form = step->hop.form;
    return form == HOP_ROOT || form == HOP_VARIABLE || form == HOP_MODULE ? "" : PATH_ARROW;
}

/* Without the arrow before it. */
static void write_step(FILE *out, const struct steps *steps, uint32_t number, bool is_steady)
{
    const struct step *step = &steps->items[steps_array_of(steps, number)];
    bool is_array = step->offsets.count > LISTED_OFFSETS && step->hop.form != HOP_MODULE;
    if (is_steady && is_array && step->hop.form == HOP_SIZE && step->hop.kind > HOP_EXACT_BYTES) {
        fputs(PATH_ARRAY, out);
        return;
    }
    write_hop(out, &step->hop, step->least_bytes, step->most_bytes);
    if (is_steady && is_array)
        fputs(PATH_ANY_OFFSET, out);
    else
        write_offsets(out, &step->offsets, step->hop.form == HOP_MODULE);
}

/* Such as `node.left|right ×20`. */
static void write_loops(FILE *out, const struct step *step)
{
    fputs(PATH_ARROW, out);
    for (unsigned i = 0; i < MIN(step->loop_count, LISTED_LOOPS); i++) {
        const struct route *route = step->loops[i];
        if (i > 0 && !route->hops[0].field)
            continue;
        if (i == 0)
            write_hop(out, &route->hops[0], 0, 0);
        else
            fprintf(out, "|%s", route->hops[0].field);
        for (size_t k = 1; k < route->length; k++)
            fprintf(out, ".%s", route->hops[k].field ?: PATH_GAP);
    }
    if (!step->loops[0]->hops[0].field)
        write_offsets(out, &step->loop_offsets, false);
    if (step->loop_count > LISTED_LOOPS)
        fputs("|" PATH_GAP, out);
    if (step->longest_loop > 1)
        fprintf(out, PATH_REPEATS "%" PRIu32, step->longest_loop);
}

/* The depth of the last step of a cycle that begins at `depth`, or 0. */
static unsigned cycle_end(const struct steps *steps, const uint32_t *path, unsigned depth,
                          unsigned length)
{
    for (unsigned end = depth; end <= length; end++)
        if (steps->items[path[end]].cycle_top == path[depth])
            return end;
    return 0;
}

char *step_text_path(const struct steps *steps, uint32_t number)
{
    uint32_t path[STEP_MOST_DEPTH + 1];
    unsigned length = steps->items[number].depth;
    for (unsigned depth = length; depth > 0; depth--, number = steps->items[number].parent)
        path[depth] = number;
    char *text;
    size_t text_bytes;
    FILE *out = must(open_memstream(&text, &text_bytes));
    for (unsigned depth = 1, start = 0, end = 0; depth <= length; depth++) {
        const struct step *step = &steps->items[path[depth]];
        fputs(arrow_before(step), out);
        if (depth > end && (end = cycle_end(steps, path, start = depth, length)) > depth)
            fputc('(', out);
        write_step(out, steps, path[depth], false);
        if (step->guesses > 0)
            fputs(PATH_GUESS, out);
        if (depth == end)
            fprintf(out, "%s" PATH_REPEATS "%" PRIu32, start < end ? ")" : "", step->longest_cycle);
        if (step->loop_count > 0 && (depth == length || steps->items[path[depth + 1]].hop.kind ==
                                                            step->loops[0]->hops[0].kind))
            write_loops(out, step);
    }
    fclose(out);
    return path_shorten(must(text), PATH_MOST_COLUMNS);
}

static char *text_of(const struct steps *steps, uint32_t number, const char *before)
{
    char *text;
    size_t text_bytes;
    FILE *out = must(open_memstream(&text, &text_bytes));
    fputs(before, out);
    write_step(out, steps, number, true);
    fclose(out);
    return must(text);
}

char *step_text(const struct steps *steps, uint32_t number)
{
    return text_of(steps, number, arrow_before(&steps->items[number]));
}

struct sharer_names {
    char *items[STEP_MOST_DEPTH * LISTED_SHARERS + 1];
    size_t count;
    bool has_more;
};

/* The root of a local variable has an arrow in it, which would split the step. */
static void add_name(struct sharer_names *names, const struct steps *steps, uint32_t number)
{
    char *name = text_of(steps, number, ""), *arrow = strstr(name, PATH_ARROW);
    if (arrow)
        memmove(name, arrow + strlen(PATH_ARROW), strlen(arrow + strlen(PATH_ARROW)) + 1);
    path_shorten(name, SHARERS_COLUMNS);
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0) {
            free(name);
            return;
        }
    }
    names->items[names->count++] = name;
}

static void add_names(struct sharer_names *names, const struct steps *steps,
                      const struct sharers *sharers, unsigned depth)
{
    names->has_more |= sharers->count > LISTED_SHARERS;
    for (unsigned i = 0; i < MIN(sharers->count, LISTED_SHARERS); i++)
        if (steps->items[sharers->steps[i]].depth == depth)
            add_name(names, steps, sharers->steps[i]);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A few whole names say more than many that are cut. */
static size_t count_fitting(const struct sharer_names *names)
{
    size_t count = 0, columns = 0;
    while (count < MIN(names->count, NAMED_SHARERS) &&
           (columns += path_columns(names->items[count])) <= SHARERS_COLUMNS)
        count++;
    return count;
}

static void drop_libraries(struct sharer_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        char *library = strstr(names->items[i], " in lib");
        if (library && text_starts_with(names->items[i], "global "))
            *library = '\0';
    }
}

static char *list_names(struct sharer_names *names, const char *before)
{
    SORT(names->items, names->count, compare_names);
    if (count_fitting(names) < MIN(names->count, 2))
        drop_libraries(names);
    size_t named = count_fitting(names);
    bool has_more = names->has_more || named < names->count || named == 1;
    char *text;
    size_t text_bytes;
    FILE *out = must(open_memstream(&text, &text_bytes));
    fprintf(out, "%s" PATH_SHARED, before);
    for (size_t i = 0; i < named; i++)
        fprintf(out, "%s%s",
                i == 0                      ? ""
                : i + 1 < named || has_more ? ", "
                                            : " and ",
                names->items[i]);
    if (has_more)
        fputs(" and others", out);
    fclose(out);
    return must(text);
}

char *step_text_shared(const struct steps *steps, uint32_t first, uint32_t last, bool *is_shared)
{
    const struct step *top = &steps->items[first];
    struct sharer_names names = {0};
    add_name(&names, steps, first);
    for (uint32_t at = last; at != top->parent; at = steps->items[at].parent)
        add_names(&names, steps, &steps->items[at].sharers, top->depth);
    if (names.count == 1)
        add_names(&names, steps, &top->sharers_below, top->depth);
    *is_shared = names.count > 1 || top->sharers_below.count == 0;
    char *text =
        *is_shared ? list_names(&names, top->depth > 1 ? PATH_ARROW : "") : step_text(steps, first);
    for (size_t i = 0; i < names.count; i++)
        free(names.items[i]);
    return text;
}
