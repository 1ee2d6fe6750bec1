/* Builds a random graph of typed objects, with stray words in their texts and numbers: graph SEED.
 * Prints what each holder retains as `BYTES PATH`, found by clearing it and marking all anew. Then
 * it makes a file named `ready`, and waits. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OBJECTS = 600, TYPES = 3, LINKS = 3, ROOTS = 6, NONE = -1 };

#define OBJECT(name)      \
    struct name {         \
        struct a *to_a;   \
        struct b *to_b;   \
        struct c *to_c;   \
        double amount;    \
        uintptr_t number; \
        char text[];      \
    }
OBJECT(a);
OBJECT(b);
OBJECT(c);

struct a *alone;
struct {
    struct a *f0;
    struct b *f1;
    struct c *f2;
    struct a *f3;
    struct b *f4;
} group;

/* The oracle's copy has numbers for pointers. Object i is of type i % TYPES. */
static int links[OBJECTS][LINKS], roots[ROOTS];
static size_t sizes[OBJECTS];
static char marks[OBJECTS];

static size_t mark(int object)
{
    if (object == NONE || marks[object])
        return 0;
    marks[object] = 1;
    size_t bytes = sizes[object];
    for (int i = 0; i < LINKS; i++)
        bytes += mark(links[object][i]);
    return bytes;
}

static size_t reached_without(unsigned cleared_roots)
{
    size_t bytes = 0;
    memset(marks, 0, sizeof marks);
    for (int i = 0; i < ROOTS; i++)
        bytes += cleared_roots >> i & 1 ? 0 : mark(roots[i]);
    return bytes;
}

/* Mostly a forest, so that holders retain something, with a few links in any direction. */
static void choose_links(void)
{
    memset(links, NONE, sizeof links);
    for (int i = 0; i < ROOTS; i++)
        roots[i] = i;
    for (int i = ROOTS; i < OBJECTS; i++) {
        int *link = &links[random() % i][i % TYPES];
        while (*link != NONE)
            link = &links[*link][i % TYPES];
        *link = i;
    }
    for (long more = random() % 60; more > 0; more--) {
        int target = (int)(random() % OBJECTS);
        links[random() % OBJECTS][target % TYPES] = target;
    }
}

static void *build(void *unused)
{
    struct a *objects[OBJECTS];
    for (int i = 0; i < OBJECTS; i++) {
        objects[i] = calloc(1, sizeof(struct a) + 8 + random() % 300);
        sizes[i] = malloc_usable_size(objects[i]);
    }
    reached_without(0);
    for (int i = 0; i < OBJECTS; i++) {
        void *words[LINKS + 3] = {0};
        for (int k = 0; k < LINKS + 3; k++) {
            int target = k < LINKS ? links[i][k] : (int)(random() % OBJECTS);
            if (target != NONE && (k < LINKS || marks[target]))
                words[k] = objects[target];
        }
        memcpy(objects[i], (void *)words, sizeof words);
    }
    memcpy(&group, (void *)objects, sizeof group);
    alone = objects[roots[ROOTS - 1]];
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    srandom(strtoul(argv[1], NULL, 10));
    choose_links();
    roots[ROOTS - 1] = TYPES * 2;
    pthread_t thread; /* which leaves no stray pointers once it has ended */
    pthread_create(&thread, NULL, build, NULL);
    pthread_join(thread, NULL);

    size_t all = reached_without(0), live = 0;
    for (int i = 0; i < ROOTS - 1; i++)
        printf("%zu global group → struct.f%d\n", all - reached_without(1U << i), i);
    printf("%zu global group\n", all - reached_without((1U << (ROOTS - 1)) - 1));
    printf("%zu global alone\n", all - reached_without(1U << (ROOTS - 1)));
    for (int i = 0; i < OBJECTS; i++)
        live += sizes[i];
    printf("%zu lost\n", live - all);
    fflush(stdout);
    close(creat("ready", 0666));
    pause();
}
