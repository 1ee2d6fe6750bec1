/* binary-trees [DEPTH [THREADS]]
 *
 * Builds and walks many short-lived trees beside one that lives on. Each thread does all of that.
 */
#include "bench/collector/memory.h"

#include <pthread.h>
#include <stdio.h>

enum { MAX_THREADS = 256 };

struct node {
    struct node *left, *right;
};

static const struct memgc_field node_fields[] = {
    MEMGC_FIELD(struct node, left),
    MEMGC_FIELD(struct node, right),
};
static const struct memgc_type node_type = MEMGC_STRUCT("node", struct node, node_fields);

static int max_depth;

static inline struct node *leaf(allocator *memory)
{
    struct node *node = NEW(memory, &node_type, 0);
    if (MUST_FREE)
        *node = (struct node){NULL, NULL};
    return node;
}

static struct node *build(allocator *memory, int depth)
{
    if (depth == 0)
        return leaf(memory);
    SCOPE_OPEN(memory);
    struct node *left = build(memory, depth - 1);
    ROOT(memory, left);
    struct node *right = build(memory, depth - 1);
    ROOT(memory, right);
    struct node *node = NEW(memory, &node_type, 0);
    *node = (struct node){left, right};
    SCOPE_CLOSE(memory);
    return node;
}

static long count_and_drop(struct node *node)
{
    long nodes = node->left ? 1 + count_and_drop(node->left) + count_and_drop(node->right) : 1;
    if (MUST_FREE)
        free(node);
    return nodes;
}

static void *run(void *unused)
{
    allocator *memory = memory_attach();
    printf("%ld\n", count_and_drop(build(memory, max_depth + 1)));
    SCOPE_OPEN(memory);
    struct node *kept = build(memory, max_depth);
    ROOT(memory, kept);
    for (int depth = 4; depth <= max_depth; depth += 4) {
        long total = 0;
        for (long i = 1L << (max_depth - depth + 4); i > 0; i--)
            total += count_and_drop(build(memory, depth));
        printf("%ld\n", total);
    }
    printf("%ld\n", count_and_drop(kept));
    SCOPE_CLOSE(memory);
    memory_detach(memory);
    return unused;
}

int main(int argc, char **argv)
{
    max_depth = argc > 1 ? atoi(argv[1]) : 19;
    int count = argc > 2 ? atoi(argv[2]) : 1;
    if (max_depth < 1 || max_depth > 30 || count < 1 || count > MAX_THREADS)
        errx(2, "usage: binary-trees [DEPTH [THREADS]]");

    memory_start();
    pthread_t threads[MAX_THREADS];
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    run(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    memory_stop();
}
