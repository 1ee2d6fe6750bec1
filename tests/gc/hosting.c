/* Random graphs in each way of writing references, with traced and aligned nodes, immediates,
 * outside references and ephemerons. Each thread has a graph, and a shadow of it. */
#include "tests/gc/support.h"

#include <stdlib.h>

enum { ROOTS = 12, EDGES = 3, MAX_NODES = 4000, THREADS = 3, CHAIN = 50000 };

#define BOX UINT64_C(0xfffc000000000000)
#define ADDRESS UINT64_C(0x0000fffffffffff8)
#define ONE_AS_DOUBLE UINT64_C(0x3ff0000000000000)

static const long outside[4]; /* read-only, so marking it would fault */

static const struct dialect {
    struct memgc_options options;
    uintptr_t tags[2], immediate;
} dialects[] = {
    {{0}, {0, 0}, 43},
    {{.flags = MEMGC_OUTSIDE_REFS | MEMGC_ALIGN_16}, {0, 0}, (uintptr_t)&outside[1]},
    {{.box_mask = BOX, .box_tag = BOX}, {BOX, 0}, 8 /* a subnormal double */},
    {{.box_mask = BOX, .box_tag = BOX, .flags = MEMGC_ONLY_BOXED}, {BOX, BOX}, ONE_AS_DOUBLE},
    {{.pointer_tags = 1 << 1 | 1 << 7}, {1, 7}, 42 << 3},
    {{.box_mask = BOX,
      .box_tag = BOX,
      .pointer_tags = 1 << 2 | 1 << 3,
      .flags = MEMGC_OUTSIDE_REFS | MEMGC_ALIGN_16},
     {BOX | 2, 3},
     (uintptr_t)outside + 3},
};

enum { DIALECTS = sizeof dialects / sizeof *dialects };

struct shadow {
    struct shadow *edges[EDGES], *key, *value;
    void *side[EDGES]; /* the edges of a traced node */
    uintptr_t tag;
    uint64_t hash; /* 0 if none was asked for */
    bool traced, aligned;
    struct node *reached;
};

struct node {
    struct shadow *shadow;
    void *entry; /* an ephemeron */
    void *edges[];
};

struct graph {
    uint64_t random;
    void *roots[ROOTS];
    struct shadow *shadow_roots[ROOTS];
    struct shadow shadows[MAX_NODES];
    size_t count;
};

static const struct dialect *dialect;
static struct graph graphs[THREADS];
static unsigned steps;

static void trace_side(struct memgc_visitor *visitor, void *object)
{
    const struct node *node = object;
    if (node->shadow)
        memgc_visit_field(visitor, "side", node->shadow->side, EDGES);
}

static const struct memgc_field fields[] = {MEMGC_FIELD(struct node, entry)};
static const struct memgc_type listed_type = {"listed", sizeof(struct node), fields, 1, MEMGC_REFS};
static const struct memgc_traced_type traced_type = {
    {"traced", sizeof(struct node), fields, 1, MEMGC_TRACED}, trace_side};

static void require(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("%s", what);
}

static size_t pick(struct graph *graph, size_t bound)
{
    return test_random(&graph->random, bound);
}

static void *tagged(const void *object, uintptr_t tag)
{
    return (void *)((uintptr_t)object | tag);
}

static void *bare(const void *value)
{
    return (void *)((uintptr_t)value & ADDRESS);
}

static void **edges_of(struct node *node)
{
    return node->shadow->traced ? node->shadow->side : node->edges;
}

static void set_root(struct graph *graph, size_t root, void *value, struct shadow *shadow)
{
    graph->roots[root] = value;
    graph->shadow_roots[root] = shadow;
}

static void add_node(struct graph *graph, size_t root)
{
    struct shadow *shadow = &graph->shadows[graph->count++];
    shadow->tag = dialect->tags[pick(graph, 2)];
    shadow->traced = pick(graph, 2);
    shadow->aligned = dialect->options.flags & MEMGC_ALIGN_16 && pick(graph, 2);
    const struct memgc_type *type = shadow->traced ? &traced_type.type : &listed_type;
    size_t length = EDGES + pick(graph, pick(graph, 50) ? 8 : 3000);
    struct node *node = pick(graph, 10) == 0 ? memgc_new_pinned(self, type, length)
                        : shadow->aligned    ? memgc_new_aligned(self, type, length)
                                             : memgc_new_array(self, type, length);
    node->shadow = shadow;
    shadow->hash = pick(graph, 4) == 0 ? memgc_hash(self, node) : 0;
    set_root(graph, root, tagged(node, shadow->tag), shadow);
}

static void swap_edge(struct graph *graph, struct node *node, size_t root)
{
    size_t edge = pick(graph, EDGES);
    void *before = edges_of(node)[edge];
    struct shadow *shadow_before = node->shadow->edges[edge];
    if (node->shadow->traced) {
        memgc_will_change(self, node);
        node->shadow->side[edge] = graph->roots[root];
    } else if (edge == 0) {
        memgc_copy(self, node->edges, &graph->roots[root], 1);
    } else if (edge == 1) {
        require(memgc_compare_exchange(self, &node->edges[1], &before, graph->roots[root]),
                "an exchange has failed");
    } else {
        memgc_store(self, &node->edges[edge], graph->roots[root]);
    }
    node->shadow->edges[edge] = graph->shadow_roots[root];
    if (pick(graph, 2))
        set_root(graph, root, before, shadow_before);
}

static void add_entry(struct graph *graph, size_t holder, size_t key, size_t value)
{
    struct memgc_weak *entry = memgc_ephemeron_new(self, graph->roots[key], graph->roots[value]);
    struct node *node = bare(graph->roots[holder]);
    MEMGC_SET(self, node->entry, tagged(entry, dialect->tags[0]));
    node->shadow->key = graph->shadow_roots[key];
    node->shadow->value = graph->shadow_roots[value];
}

static void step(struct graph *graph)
{
    size_t root = pick(graph, ROOTS), other = pick(graph, ROOTS), choice = pick(graph, 100);
    struct shadow *shadow = graph->shadow_roots[root];
    struct node *node = bare(graph->roots[root]);
    if (choice < 2) {
        memgc_collect(self, MEMGC_SLICE);
    } else if (choice < 5) {
        set_root(graph, root, (void *)dialect->immediate, NULL);
    } else if (choice < 20 || !shadow) {
        add_node(graph, root);
    } else if (choice < 35 && graph->shadow_roots[other]) {
        add_entry(graph, root, other, pick(graph, ROOTS));
    } else if (choice < 40 && shadow->key) {
        void *value = memgc_ephemeron_value(self, bare(node->entry));
        set_root(graph, other, value, value ? shadow->value : NULL);
    } else if (choice < 45 && shadow->key) {
        void *key = memgc_weak_get(self, bare(node->entry));
        set_root(graph, other, key, key ? shadow->key : NULL);
    } else {
        swap_edge(graph, node, other);
    }
}

/* Returns whether the node is new to this check. */
static bool reach(void *value, struct shadow *shadow)
{
    if (!shadow) {
        require(!value || (uintptr_t)value == dialect->immediate, "an immediate has changed");
        return false;
    }
    struct node *node = bare(value);
    require(node && node->shadow == shadow, "an edge leads to the wrong node");
    require(value == tagged(node, shadow->tag), "a tag is lost");
    require(!shadow->aligned || (uintptr_t)node % 16 == 0, "an alignment is lost");
    require(!shadow->hash || memgc_hash(self, node) == shadow->hash, "a hash has changed");
    require(!shadow->reached || shadow->reached == node, "a node has been copied twice");
    if (shadow->reached)
        return false;
    shadow->reached = node;
    for (size_t i = 0; i < EDGES; i++)
        reach(edges_of(node)[i], shadow->edges[i]);
    return true;
}

static bool conservative; /* then a stale word may keep a key */

/* After a full collection, an entry is cleared exactly if its key is out of reach. */
static void check(struct graph *graph)
{
    memgc_collect(self, MEMGC_FULL);
    struct shadow *end = graph->shadows + graph->count;
    for (struct shadow *shadow = graph->shadows; shadow < end; shadow++)
        shadow->reached = NULL;
    for (size_t i = 0; i < ROOTS; i++)
        reach(graph->roots[i], graph->shadow_roots[i]);
    for (bool more = true; more;) {
        more = false;
        for (struct shadow *shadow = graph->shadows; shadow < end; shadow++)
            if (shadow->reached && shadow->key && shadow->key->reached)
                more |=
                    reach(memgc_ephemeron_value(self, bare(shadow->reached->entry)), shadow->value);
    }
    for (struct shadow *shadow = graph->shadows; shadow < end; shadow++) {
        if (!shadow->reached || !shadow->key || (conservative && !shadow->key->reached))
            continue;
        struct memgc_weak *entry = bare(shadow->reached->entry);
        struct node *key = shadow->key->reached;
        require(memgc_weak_refers_to(self, entry, key ? tagged(key, shadow->key->tag) : NULL),
                "an entry has the wrong key");
        require(key || !memgc_ephemeron_value(self, entry), "a value has outlived its key");
    }
}

static void run_graph(void *argument)
{
    struct graph *graph = argument;
    graph->random = test_seed() * THREADS + (size_t)(graph - graphs);
    for (size_t i = 0; i < ROOTS; i++)
        memgc_root(self, &graph->roots[i]);
    for (unsigned i = 1; i <= steps; i++) {
        step(graph);
        if (i % 200 == 0)
            check(graph);
    }
}

static void open_dialect(size_t index, uint64_t flags)
{
    dialect = &dialects[index];
    struct memgc_options options = dialect->options;
    options.nursery_bytes = 8 * KIB;
    options.workers = THREADS;
    options.flags |= flags;
    open_heap(options);
}

START_TEST(random_graphs_match_their_shadows_in_each_dialect)
{
    bool stress = _i % 2;
    uint64_t compact = _i / 2 % 2 ? MEMGC_COMPACT : 0;
    conservative = _i / 4 % 2;
    open_dialect(_i / 8, MEMGC_VERIFY | compact | (stress ? MEMGC_STRESS : 0) |
                             (conservative ? MEMGC_CONSERVATIVE : 0));
    steps = stress ? 600 : MAX_NODES;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(run_graph, &graphs[i]);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    if (!conservative)
        ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

static void count_call(struct memgc_mutator *mutator, void *object, void *calls)
{
    (void)mutator;
    *(long *)calls += ((struct pair *)object)->value;
}

START_TEST(handles_and_finalisers_work_in_each_dialect)
{
    open_dialect(_i, MEMGC_VERIFY);
    long calls = 0;
    ck_assert_int_eq(memgc_finalizer_add(self, cons(1, NULL), count_call, &calls), 0);
    struct pair *kept = cons(10, NULL);
    ck_assert_int_eq(memgc_finalizer_add(self, kept, count_call, &calls), 0);
    struct memgc_handle *handle = memgc_handle_new(self, "kept", tagged(kept, dialect->tags[0]));
    memgc_collect(self, MEMGC_FULL);
    ck_assert_int_eq(calls, 1);
    memgc_handle_free(self, handle);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_int_eq(calls, 11);
}
END_TEST

/* With a pass over the entries for each link, this would outlast the test's time limit. */
START_TEST(a_chain_of_ephemerons_lives_and_dies_with_its_first_key)
{
    open_heap((struct memgc_options){0});
    void **entries = memgc_new_array(self, &refs_type, CHAIN);
    struct pair *keys[2] = {NULL, NULL};
    memgc_root(self, &entries);
    memgc_root(self, &keys[0]);
    memgc_root(self, &keys[1]);
    keys[0] = keys[1] = cons(0, NULL);
    for (long i = 0; i < CHAIN; i++) {
        struct pair *next = cons(i + 1, NULL);
        MEMGC_SET(self, entries[i], memgc_ephemeron_new(self, keys[1], next));
        keys[1] = memgc_ephemeron_value(self, entries[i]);
    }
    keys[1] = NULL;
    memgc_collect(self, MEMGC_FULL);
    const struct pair *last = memgc_ephemeron_value(self, entries[CHAIN - 1]);
    ck_assert_int_eq(last->value, CHAIN);
    keys[0] = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_null(memgc_ephemeron_value(self, entries[CHAIN - 1]));
}
END_TEST

static void change_without_saying(void)
{
    open_dialect(0, MEMGC_VERIFY);
    struct node *node = memgc_new(self, &traced_type.type);
    memgc_root(self, &node);
    node->shadow = graphs->shadows;
    memgc_collect(self, MEMGC_MINOR);
    node->shadow->side[0] = cons(0, NULL);
    memgc_collect(self, MEMGC_MINOR);
}

static void align_without_the_flag(void)
{
    open_dialect(0, 0);
    memgc_new_aligned(self, &pair_type, 0);
}

static void give_a_box_for_an_object(void)
{
    open_dialect(2, 0);
    memgc_will_change(self, tagged(cons(0, NULL), BOX));
}

START_TEST(misuse_gets_a_message)
{
    assert_aborts(change_without_saying, "traced.side");
    assert_aborts(align_without_the_flag, "MEMGC_ALIGN_16");
    assert_aborts(give_a_box_for_an_object, "no tag or box");
    struct memgc_options options = {.size = sizeof options, .box_mask = BOX, .box_tag = 1};
    ck_assert_int_lt(memgc_heap_create(&options, &test_heap), 0);
    ck_assert_str_eq(memgc_error(), "memgc_options.box_tag is 0x1: expected bits of box_mask only");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_graphs_match_their_shadows_in_each_dialect, 0, 8 * DIALECTS);
    tcase_add_loop_test(tests, handles_and_finalisers_work_in_each_dialect, 0, DIALECTS);
    tcase_add_test(tests, a_chain_of_ephemerons_lives_and_dies_with_its_first_key);
    tcase_add_test(tests, misuse_gets_a_message);
}
