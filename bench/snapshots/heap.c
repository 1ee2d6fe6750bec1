/* Builds a heap, prints "ready", and then looks at the clock until a file named `stop` appears. It
 * prints the longest that it was kept from that, in milliseconds: heap BLOCKS chains|list|tree.
 *
 * Blocks take 112 bytes each, and are linked in a random order, which is the worst for a search. */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUCKETS = 1 << 16 };

struct node {
    struct node *left, *right, *parent;
    char payload[76];
};

static struct node *volatile buckets[BUCKETS];

static void link_nodes(struct node **nodes, size_t count, const char *shape)
{
    size_t lists = strcmp(shape, "chains") == 0 ? BUCKETS : strcmp(shape, "list") == 0;
    for (size_t i = 0; i < count; i++) {
        if (lists > 0) {
            nodes[i]->left = buckets[i % lists];
            buckets[i % lists] = nodes[i];
        } else if (i > 0) {
            struct node *parent = nodes[i]->parent = nodes[(i - 1) / 2];
            *(i % 2 ? &parent->left : &parent->right) = nodes[i];
        }
    }
    if (lists == 0)
        buckets[0] = nodes[0];
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0)
        return 2;
    struct node **nodes = calloc(count, sizeof(struct node *));
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)random() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(1, sizeof(struct node));
    }
    link_nodes(nodes, count, argv[2]);
    free((void *)nodes);
    puts("ready");
    fflush(stdout);

    uint64_t longest_ns = 0;
    for (uint64_t last_ns = monotonic_ns(); access("stop", F_OK) != 0;) {
        usleep(1000);
        uint64_t now_ns = monotonic_ns();
        longest_ns = now_ns - last_ns > longest_ns ? now_ns - last_ns : longest_ns;
        last_ns = now_ns;
    }
    printf("%.1f\n", (double)longest_ns / 1e6);
    return 0;
}
