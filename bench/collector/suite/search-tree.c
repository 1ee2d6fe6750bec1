/* search-tree [KEYS [STEPS [PERSISTENT]]]: a treap in which random keys get new values. It is
 * changed in place or, with PERSISTENT set to 1, by copying the path to the key. */
#include "bench/collector/suite/harness.h"

struct node {
    struct node *below[2];
    long *value;
    uint32_t key, priority;
};

static const struct memgc_field node_fields[] = {
    MEMGC_FIELD(struct node, below[0]),
    MEMGC_FIELD(struct node, below[1]),
    MEMGC_FIELD(struct node, value),
};
static const struct memgc_type node_type = MEMGC_STRUCT("node", struct node, node_fields);

static bool persistent;
static uint64_t seed = 1, check;

/* Returns the new root of the subtree. */
static struct node *put(allocator *m, struct node *node, uint32_t key)
{
    SCOPE_OPEN(m);
    ROOT(m, node);
    if (!node || persistent) {
        struct node *fresh = gc_new(m, &node_type, 0);
        *fresh = node ? *node : (struct node){.key = key, .priority = next_random(&seed)};
        node = fresh;
    }
    if (key == node->key) {
        check += node->value ? *node->value : 0;
        SET(m, node->value, gc_new(m, &bytes_type, 40));
        *node->value = key;
    } else {
        int side = key > node->key;
        struct node *child = put(m, node->below[side], key);
        if (child->priority > node->priority) {
            SET(m, node->below[side], child->below[!side]);
            SET(m, child->below[!side], node);
            node = child;
        } else if (child != node->below[side]) {
            SET(m, node->below[side], child);
        }
    }
    SCOPE_CLOSE(m);
    return node;
}

int main(int argc, char **argv)
{
    long keys = argument(argc, argv, 1, 200000), steps = argument(argc, argv, 2, 1000000);
    persistent = argument(argc, argv, 3, 0);
    allocator *m = gc_start();
    struct node *root = NULL;
    ROOT(m, root);
    for (long i = 0; i < steps; i++)
        root = put(m, root, next_random(&seed) % keys);
    report(check);
}
