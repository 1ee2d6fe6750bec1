/* gcbench
 *
 * The workload of GCBench, by Ellis, Kovac and Boehm: trees of many sizes, built both from the top
 * down and from the bottom up, beside a long-lived tree and a long-lived array of numbers. Its
 * depths are two more than the original's, which is over too soon to time.
 */
#include "bench/collector/memory.h"

#include <stdio.h>

enum { STRETCH_DEPTH = 20, KEPT_DEPTH = 18, MIN_DEPTH = 4, MAX_DEPTH = 18, NUMBERS = 2000000 };

struct node {
    struct node *left, *right;
    int i, j;
};

static const struct memgc_field node_fields[] = {
    MEMGC_FIELD(struct node, left),
    MEMGC_FIELD(struct node, right),
};
static const struct memgc_type node_type = MEMGC_STRUCT("node", struct node, node_fields);
static const struct memgc_type numbers_type = MEMGC_ARRAY("numbers", MEMGC_BYTES);

static inline struct node *new_node(allocator *memory)
{
    struct node *node = NEW(memory, &node_type, 0);
    if (MUST_FREE)
        *node = (struct node){0};
    return node;
}

static void populate(allocator *memory, struct node *node, int depth)
{
    if (depth == 0)
        return;
    SCOPE_OPEN(memory);
    ROOT(memory, node);
    SET(memory, node->left, new_node(memory));
    SET(memory, node->right, new_node(memory));
    populate(memory, node->left, depth - 1);
    populate(memory, node->right, depth - 1);
    SCOPE_CLOSE(memory);
}

static struct node *top_down(allocator *memory, int depth)
{
    SCOPE_OPEN(memory);
    struct node *root = new_node(memory);
    ROOT(memory, root);
    populate(memory, root, depth);
    SCOPE_CLOSE(memory);
    return root;
}

static struct node *bottom_up(allocator *memory, int depth)
{
    if (depth == 0)
        return new_node(memory);
    SCOPE_OPEN(memory);
    struct node *left = bottom_up(memory, depth - 1);
    ROOT(memory, left);
    struct node *right = bottom_up(memory, depth - 1);
    ROOT(memory, right);
    struct node *node = new_node(memory);
    node->left = left;
    node->right = right;
    SCOPE_CLOSE(memory);
    return node;
}

static void drop(struct node *node)
{
    if (!MUST_FREE || !node)
        return;
    drop(node->left);
    drop(node->right);
    free(node);
}

static long count(const struct node *node)
{
    return node ? 1 + count(node->left) + count(node->right) : 0;
}

int main(void)
{
    memory_start();
    allocator *memory = memory_attach();
    drop(bottom_up(memory, STRETCH_DEPTH));

    SCOPE_OPEN(memory);
    struct node *kept = top_down(memory, KEPT_DEPTH);
    ROOT(memory, kept);
    double *numbers = NEW(memory, &numbers_type, NUMBERS * sizeof *numbers);
    ROOT(memory, numbers);
    for (int i = 0; i < NUMBERS / 2; i++)
        numbers[i] = 1.0 / (i + 1);

    for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2) {
        long trees = 2L << (STRETCH_DEPTH - depth);
        for (long i = 0; i < trees; i++)
            drop(top_down(memory, depth));
        for (long i = 0; i < trees; i++)
            drop(bottom_up(memory, depth));
    }

    printf("%ld %g\n", count(kept), numbers[999]);
    SCOPE_CLOSE(memory);
    drop(kept);
    if (MUST_FREE)
        free(numbers);
    memory_stop();
}
