#include "tools/paths/holder_tree.h"

#include "base/path_notation.h"
#include "tools/paths/names/step_text.h"
#include "tools/support/memory.h"

#include <sys/param.h>

enum {
    MOST_ROWS = 4096,
    /* A path that is too wide keeps at most so much of its start, a gap, and its last step. */
    HEAD_COLUMNS = 106,
    TAIL_COLUMNS = PATH_MOST_COLUMNS - HEAD_COLUMNS - 4,
};

/* Takes `model.step` over. A row is a guess if all that it stands for are. */
static uint32_t find_or_add(struct holder_rows *rows, struct summary_holder model)
{
    const uint32_t key[] = {model.parent, intern(&rows->texts, model.step, strlen(model.step))};
    uint32_t number = intern(&rows->keys, key, sizeof key);
    if (number == rows->count) {
        APPEND(rows->items, rows->count, rows->capacity, model);
    } else {
        rows->items[number].is_guess &= model.is_guess;
        free(model.step);
    }
    return number;
}

uint32_t holder_tree_row(struct holder_tree *tree, uint32_t number, uint16_t bypassed)
{
    if (number == TOP_STEP)
        return NO_HOLDER;
    const struct step *items = tree->steps->items;
    bypassed &= (1U << items[number].depth) - 1;
    uint64_t place = (uint64_t)number << STEP_MOST_DEPTH | bypassed;
    uint32_t known = map_get(&tree->by_place, place);
    if (known)
        return known - 1;

    struct summary_holder row = {.is_guess = items[number].guesses > 0};
    uint32_t first = number;
    if (bypassed >> (items[number].depth - 1)) {
        while (items[first].depth > 1 && bypassed >> (items[first].depth - 2) & 1)
            first = items[first].parent;
        for (uint32_t at = number; at != items[first].parent; at = items[at].parent)
            row.is_guess |= items[at].guesses > 0;
        row.step = step_text_shared(tree->steps, first, number, &row.is_shared);
    } else {
        row.step = step_text(tree->steps, number);
    }
    row.parent = holder_tree_row(tree, items[first].parent, bypassed);
    known = find_or_add(&tree->rows, row);
    map_set(&tree->by_place, place, known + 1);
    return known;
}

static void add_sums(struct summary_holder *row, const struct summary_holder *more)
{
    row->retained.bytes += more->retained.bytes;
    row->retained.blocks += more->retained.blocks;
    row->untyped_bytes += more->untyped_bytes;
}

void holder_tree_add(struct holder_tree *tree, uint32_t row, struct block_total own,
                     bool is_untyped)
{
    add_sums(
        &tree->rows.items[row],
        &(struct summary_holder){.retained = own, .untyped_bytes = is_untyped ? own.bytes : 0});
}

/* What decides how a row of the whole tree is shown. */
struct row_plan {
    uint64_t bytes; /* with its children's */
    size_t columns; /* of its path */
    size_t widest;  /* of the paths through it that are shown */
    uint32_t gap;   /* the row of the summary for the gap that it is behind, or NO_HOLDER */
};

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* A row is shown if it has more bytes than this. */
static uint64_t least_shown(const struct row_plan *plans, size_t count)
{
    if (count <= MOST_ROWS)
        return 0;
    uint64_t *sizes = must_alloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = plans[i].bytes;
    SORT(sizes, count, compare_descending);
    uint64_t least = sizes[MOST_ROWS];
    free(sizes);
    return least;
}

static struct row_plan *make_plans(const struct holder_rows *rows, uint64_t *least_bytes)
{
    const struct summary_holder *items = rows->items;
    struct row_plan *plans = must_alloc(rows->count, sizeof *plans);
    for (size_t i = 0; i < rows->count; i++) {
        size_t before = items[i].parent == NO_HOLDER ? 0 : plans[items[i].parent].columns;
        size_t columns = before + path_columns(path_shorten(items[i].step, HEAD_COLUMNS));
        plans[i] = (struct row_plan){items[i].retained.bytes, columns, columns, NO_HOLDER};
    }
    for (size_t i = rows->count; i-- > 0;)
        if (items[i].parent != NO_HOLDER)
            plans[items[i].parent].bytes += plans[i].bytes;
    *least_bytes = least_shown(plans, rows->count);
    for (size_t i = rows->count; i-- > 0;)
        if (items[i].parent != NO_HOLDER && plans[i].bytes > *least_bytes)
            plans[items[i].parent].widest = MAX(plans[items[i].parent].widest, plans[i].widest);
    return plans;
}

static uint32_t add_plain(struct holder_rows *shown, uint32_t parent, const char *text)
{
    return find_or_add(shown, (struct summary_holder){parent, .step = must_strdup(text)});
}

static uint32_t show_row(const struct holder_tree *tree, struct row_plan *plans, uint32_t number,
                         struct holder_rows *shown)
{
    const struct summary_holder *row = &tree->rows.items[number];
    struct row_plan *plan = &plans[number];
    struct summary_holder copy = {NO_HOLDER, must_strdup(row->step), .is_guess = row->is_guess,
                                  .is_shared = row->is_shared};
    if (row->parent == NO_HOLDER)
        return find_or_add(shown, copy);
    copy.parent = tree->numbers[row->parent];
    plan->gap = plans[row->parent].gap;
    if (plan->gap == NO_HOLDER && plan->columns > HEAD_COLUMNS && plan->widest > PATH_MOST_COLUMNS)
        plan->gap = add_plain(shown, copy.parent, PATH_ARROW PATH_GAP);
    if (plan->gap == NO_HOLDER)
        return find_or_add(shown, copy);
    /* Behind a gap, a container says less than the field that it is in. */
    if (plans[row->parent].gap != NO_HOLDER && !strpbrk(copy.step, ".+")) {
        free(copy.step);
        return copy.parent;
    }
    copy.parent = plan->gap;
    path_shorten(copy.step, TAIL_COLUMNS);
    return find_or_add(shown, copy);
}

void holder_tree_finish(struct holder_tree *tree, struct heap_summary *summary)
{
    uint64_t least_bytes;
    struct row_plan *plans = make_plans(&tree->rows, &least_bytes);
    struct holder_rows shown = {0};
    GROW(shown.items, shown.capacity, 1);
    tree->numbers = must_alloc(tree->rows.count, sizeof *tree->numbers);
    for (uint32_t i = 0; i < tree->rows.count; i++) {
        const struct summary_holder *row = &tree->rows.items[i];
        if (plans[i].bytes > least_bytes)
            tree->numbers[i] = show_row(tree, plans, i, &shown);
        else if (row->parent == NO_HOLDER)
            tree->numbers[i] = add_plain(&shown, NO_HOLDER, "(other roots)");
        else
            tree->numbers[i] = tree->numbers[row->parent];
        add_sums(&shown.items[tree->numbers[i]], row);
    }
    for (size_t i = shown.count; i-- > 0;)
        if (shown.items[i].parent != NO_HOLDER)
            add_sums(&shown.items[shown.items[i].parent], &shown.items[i]);
    summary->holders = shown.items;
    summary->holder_count = shown.count;
    interner_free(&shown.texts);
    interner_free(&shown.keys);
    free(plans);
}

void holder_tree_free(struct holder_tree *tree)
{
    for (size_t i = 0; i < tree->rows.count; i++)
        free(tree->rows.items[i].step);
    free(tree->rows.items);
    interner_free(&tree->rows.texts);
    interner_free(&tree->rows.keys);
    map_free(&tree->by_place);
    free(tree->numbers);
}
