/* rooted SCENE: leaves a heap in some state for `memgc why`, and returns from main. */
#include <memgc.h>

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

struct node {
    void *left, *right;
};

static const struct memgc_field node_fields[] = {
    MEMGC_FIELD(struct node, left),
    MEMGC_FIELD(struct node, right),
};
static const struct memgc_type tree_type = MEMGC_STRUCT("tree", struct node, node_fields);
static const struct memgc_type even_type = MEMGC_STRUCT("even", struct node, node_fields);
static const struct memgc_type odd_type = MEMGC_STRUCT("odd", struct node, node_fields);
static const struct memgc_type blob_type = MEMGC_ARRAY("blob", MEMGC_BYTES);

static struct memgc_heap *heap;
static struct memgc_mutator *mutator;

/* No scene allocates enough to collect, so nothing needs rooting on the way. */
static struct node *node(const struct memgc_type *type, void *left, void *right)
{
    struct node *made = memgc_new(mutator, type);
    *made = (struct node){left, right};
    return made;
}

static struct node *tree(int depth)
{
    return depth ? node(&tree_type, tree(depth - 1), tree(depth - 1)) : NULL;
}

static void *blob(void)
{
    return memgc_new_array(mutator, &blob_type, 1000);
}

static void scan(struct memgc_visitor *visitor, void *slot)
{
    memgc_visit(visitor, slot, 1);
}

static void shapes(void)
{
    static void *scanned, *local, *shared;
    memgc_handle_new(mutator, "forest", tree(6));
    struct node *chain = NULL;
    for (int i = 0; i < 40; i++)
        chain = node(i % 2 ? &even_type : &odd_type, NULL, chain);
    memgc_handle_new(mutator, "chain", chain);
    scanned = node(&even_type, blob(), NULL);
    memgc_scanner_add(mutator, "registers", scan, &scanned);
    local = node(&odd_type, NULL, blob());
    shared = chain;
    memgc_root(mutator, &local);
    memgc_root(mutator, &shared);
    blob();
}

static void trace_cell(struct memgc_visitor *visitor, void *object)
{
    memgc_visit_field(visitor, "contents", object, 1);
}

static void traced(void)
{
    static const struct memgc_traced_type cell_type = {
        {.name = "cell", .size = sizeof(void *), .element = MEMGC_TRACED}, trace_cell};
    struct memgc_handle *handle =
        memgc_handle_new(mutator, "table", memgc_new(mutator, &cell_type.type));
    void *entry = memgc_ephemeron_new(mutator, NULL, blob());
    memgc_store(mutator, memgc_handle_get(handle), entry);
}

static void dangling(void)
{
    memgc_handle_new(mutator, "sound", blob());
    void **gone =
        mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *gone = blob();
    memgc_scanner_add(mutator, "unsound", scan, gone);
    memgc_root(mutator, gone);
    mprotect(gone, PAGE_BYTES, PROT_NONE);
}

static void *never_poll(void *attached)
{
    struct memgc_mutator *other;
    atomic_store((atomic_int *)attached, memgc_attach(heap, &other) == 0);
    while (atomic_load((atomic_int *)attached))
        continue;
    return NULL;
}

static void stubborn(void)
{
    static atomic_int attached;
    pthread_t thread;
    blob();
    if (pthread_create(&thread, NULL, never_poll, &attached) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    while (!atomic_load(&attached))
        continue;
}

int main(int argc, char **argv)
{
    if (argc != 2 || memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "cannot start");
    if (strcmp(argv[1], "shapes") == 0)
        shapes();
    else if (strcmp(argv[1], "traced") == 0)
        traced();
    else if (strcmp(argv[1], "dangling") == 0)
        dangling();
    else
        stubborn();
    puts("done");
}
