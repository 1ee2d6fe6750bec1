/* Turns the steps that dominate each block into the rows of a summary. Steps that other paths
 * bypass become one row, which names those who share. Rows that read the same are one. */
#ifndef TOOLS_PATHS_HOLDER_TREE_H
#define TOOLS_PATHS_HOLDER_TREE_H

#include "tools/paths/heap_summary.h"
#include "tools/paths/names/steps.h"

struct holder_rows {
    struct summary_holder *items;
    size_t count, capacity;
    struct interner texts, keys;
};

/* Set `steps`, and zero the rest. */
struct holder_tree {
    const struct steps *steps;
    struct holder_rows rows;
    struct map by_place;
    uint32_t *numbers; /* in the summary, of each row */
};

/* The row of blocks with the step of this number and these bits, as in struct graph_node. */
uint32_t holder_tree_row(struct holder_tree *tree, uint32_t number, uint16_t bypassed);
void holder_tree_add(struct holder_tree *tree, uint32_t row, struct block_total own,
                     bool is_untyped);
/* Fills in the summary's holders and `numbers`. Small rows stay in their parents' sums, and a path
 * that is too wide loses its middle. */
void holder_tree_finish(struct holder_tree *tree, struct heap_summary *summary);
void holder_tree_free(struct holder_tree *tree);

#endif
