#include "tests/gc/model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_BETWEEN_CHECKS = 200, WEAK_WORDS = 3, LARGE_EDGES = 84 * 1024 };

struct node {
    struct shadow *shadow;
    struct memgc_weak *weak;
    struct node *edges[];
};

struct shadow {
    struct shadow *next, *next_to_check;
    const struct model *owner;
    struct node *node;  /* during a check */
    uint64_t hash;      /* once it has been asked for */
    const void *pinned; /* where the node must stay */
    unsigned checked;
    bool has_weak;
    struct shadow *weak;
    size_t length;
    struct shadow *edges[];
};

static const struct memgc_field node_fields[] = {MEMGC_FIELD(struct node, weak)};
static const struct memgc_type node_type = {"node", offsetof(struct node, edges), node_fields, 1,
                                            MEMGC_REFS};

/* Nothing collects while this is held. */
static pthread_mutex_t mail_lock = PTHREAD_MUTEX_INITIALIZER;
static struct memgc_handle *mailboxes[MODEL_MAILBOXES];
static struct shadow *shadow_mail[MODEL_MAILBOXES];

/* Check's own assertions write to a file even when they pass, which is too slow here. */
static void require(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("the heap differs from its shadow: %s", what);
}

static size_t pick(struct model *model, size_t bound)
{
    return test_random(&model->random, bound);
}

static void require_match(const struct node *node, const struct shadow *shadow)
{
    require(node ? node->shadow == shadow : !shadow, "an edge leads to the wrong node");
    require(!node || memgc_length(node) == shadow->length, "a node has the wrong length");
}

static void must_not_run(struct memgc_mutator *mutator, void *object, void *model)
{
    (void)mutator, (void)object;
    require(((struct model *)model)->excused,
            "a cancelled finaliser, or that of a live node, has run");
}

/* The first root's node has a finaliser for as long as it is there, wherever it moves. */
static void move_finalizer(struct model *model, struct node *node)
{
    if (model->finalizes) {
        int error = memgc_finalizer_remove(self, model->roots[0], must_not_run, model);
        require(error != -ENOENT, "a finaliser is lost");
        model->excused |= error != 0;
    }
    model->finalizes = node && memgc_finalizer_add(self, node, must_not_run, model) == 0;
}

static void scan_upper_roots(struct memgc_visitor *visitor, void *model)
{
    memgc_visit(visitor, ((struct model *)model)->roots + MODEL_ROOTS / 2, MODEL_ROOTS / 2);
}

bool model_open(struct model *model, uint64_t seed)
{
    *model = (struct model){.random = seed, .shares = mailboxes[0] != NULL};
    if (memgc_scanner_add(self, "model", scan_upper_roots, model) != 0)
        return false;
    for (size_t i = 0; i < MODEL_ROOTS / 2; i++)
        memgc_root(self, &model->roots[i]);
    return true;
}

void model_close(struct model *model)
{
    ck_assert_int_eq(memgc_scanner_remove(self, scan_upper_roots, model), 0);
    move_finalizer(model, NULL);
    memset(model->roots, 0, sizeof model->roots);
}

void model_free(struct model *model)
{
    for (struct shadow *shadow = model->shadows, *next; shadow; shadow = next) {
        next = shadow->next;
        free(shadow);
    }
}

void model_open_mailboxes(void)
{
    for (size_t i = 0; i < MODEL_MAILBOXES; i++)
        mailboxes[i] = memgc_handle_new(self, "mailbox", NULL);
}

void model_close_mailboxes(void)
{
    for (size_t i = 0; i < MODEL_MAILBOXES; i++)
        memgc_handle_free(self, mailboxes[i]);
}

static void set_root(struct model *model, size_t root, struct node *node, struct shadow *shadow)
{
    require_match(node, shadow);
    if (root >= MODEL_ROOTS / 2 && model->asleep) {
        require(memgc_scanner_wake(self, scan_upper_roots, model) == 0, "a scanner is lost");
        model->asleep = false;
    }
    if (root == 0)
        move_finalizer(model, node);
    model->roots[root] = node;
    model->shadow_roots[root] = shadow;
}

static void set_edge(struct model *model, struct node *node, size_t edge, size_t root)
{
    struct node *seen = NULL;
    if (pick(model, 4) != 0)
        MEMGC_SET(self, node->edges[edge], model->roots[root]);
    else
        while (!memgc_compare_exchange(self, &node->edges[edge], &seen, model->roots[root]))
            require_match(seen, node->shadow->edges[edge]);
    node->shadow->edges[edge] = model->shadow_roots[root];
}

static void add_node(struct model *model, size_t root)
{
    size_t length = pick(model, 200) == 0 ? pick(model, 700) : pick(model, 5);
    /* Large enough for a mapping of its own, which a later one may take over. */
    if (model->large_one_in && pick(model, model->large_one_in) == 0)
        length = LARGE_EDGES + pick(model, LARGE_EDGES / 2);
    struct node *node = pick(model, 20) == 0 ? memgc_new_pinned(self, &node_type, length)
                                             : memgc_new_array(self, &node_type, length);
    if (!node) {
        model->refusals++;
        return;
    }
    struct shadow *shadow = calloc(1, sizeof *shadow + length * sizeof *shadow->edges);
    *shadow = (struct shadow){.next = model->shadows, .owner = model, .length = length};
    node->shadow = model->shadows = shadow;
    for (size_t i = 0; i < length; i += 1 + pick(model, 3 + length / 1000))
        set_edge(model, node, i, pick(model, MODEL_ROOTS));
    set_root(model, root, node, shadow);
}

static void add_weak(struct model *model, size_t holder, size_t target)
{
    struct memgc_weak *weak = memgc_weak_new(self, model->roots[target]);
    model->refusals += !weak;
    MEMGC_SET(self, model->roots[holder]->weak, weak);
    model->shadow_roots[holder]->has_weak = weak != NULL;
    model->shadow_roots[holder]->weak = model->shadow_roots[target];
}

static void shift_edges(struct model *model, struct node *node)
{
    size_t length = node->shadow->length;
    size_t count = pick(model, length + 1);
    size_t to = pick(model, length - count + 1), from = pick(model, length - count + 1);
    memgc_copy(self, node->edges + to, node->edges + from, count);
    memmove(node->shadow->edges + to, node->shadow->edges + from, count * sizeof(void *));
}

static void copy_edges(struct model *model, struct node *node, const struct node *source)
{
    size_t length = node->shadow->length, source_length = source->shadow->length;
    size_t count = pick(model, (length < source_length ? length : source_length) + 1);
    memgc_copy(self, node->edges, source->edges, count);
    memmove(node->shadow->edges, source->shadow->edges, count * sizeof(void *));
}

static void swap_mail(struct model *model, size_t root)
{
    size_t box = pick(model, MODEL_MAILBOXES);
    struct node *node = model->roots[root];
    struct shadow *shadow = model->shadow_roots[root];
    pthread_mutex_lock(&mail_lock);
    set_root(model, root, memgc_handle_get(mailboxes[box]), shadow_mail[box]);
    memgc_handle_set(self, mailboxes[box], node);
    shadow_mail[box] = shadow;
    pthread_mutex_unlock(&mail_lock);
}

static void change_node(struct model *model, size_t root, size_t other)
{
    struct node *node = model->roots[root];
    struct shadow *shadow = model->shadow_roots[root];
    size_t choice = pick(model, 10), edge = pick(model, shadow->length + !shadow->length);
    if (choice == 0) {
        add_weak(model, root, other);
    } else if (choice == 1) {
        struct node *target = node->weak ? memgc_weak_get(self, node->weak) : NULL;
        require(!node->weak || memgc_weak_refers_to(self, node->weak, target),
                "a weak reference denies its target");
        set_root(model, other, target, target ? shadow->weak : NULL);
    } else if (choice == 2 || shadow->length == 0) {
        shift_edges(model, node);
    } else if (choice == 3 && model->roots[other] && model->shadow_roots[other]->owner == model) {
        copy_edges(model, node, model->roots[other]);
    } else if (choice < 7) {
        /* Moving the only reference into a root is what the marking barrier is for. */
        struct node *target = node->edges[edge];
        struct shadow *shadow_target = shadow->edges[edge];
        set_edge(model, node, edge, other);
        set_root(model, other, target, shadow_target);
    } else {
        set_edge(model, node, edge, other);
    }
}

static void hash_or_pin(struct model *model, struct node *node, struct shadow *shadow)
{
    if (pick(model, 3) != 0) {
        uint64_t hash = memgc_hash(self, node);
        require(!shadow->hash || shadow->hash == hash, "a hash has changed");
        shadow->hash = hash;
    } else if (shadow->pinned) {
        memgc_unpin(self, node);
        shadow->pinned = NULL;
    } else {
        shadow->pinned = memgc_pin(self, node);
    }
}

/* Meanwhile nothing but a pointer into its middle may hold the node, which is also written to. */
static void leave_to_stack(struct model *model, size_t root)
{
    struct shadow *shadow = model->shadow_roots[root];
    size_t edge = pick(model, shadow->length + 1);
    struct node **volatile inside = model->roots[root]->edges + edge;
    set_root(model, root, NULL, NULL);
    for (size_t left = pick(model, 20); left > 0; left--) {
        add_node(model, root);
        if (edge < shadow->length)
            set_edge(model, (struct node *)(inside - edge) - 1, edge, root);
    }
    set_root(model, root, (struct node *)(inside - edge) - 1, shadow);
}

static void step(struct model *model)
{
    size_t root = pick(model, MODEL_ROOTS), choice = pick(model, 1000);
    const struct shadow *shadow = model->shadow_roots[root];
    if (pick(model, 4) == 0)
        model->asleep = memgc_scanner_sleep(self, scan_upper_roots, model) == 0;
    if (choice < 3) {
        memgc_collect(self, pick(model, 10) == 0 ? MEMGC_FULL : MEMGC_SLICE);
    } else if (choice < 10) {
        memgc_blocking_begin(self);
        memgc_blocking_end(self);
    } else if (choice < 50 && model->shares) {
        swap_mail(model, root);
    } else if (choice < 100) {
        set_root(model, root, NULL, NULL);
    } else if (choice < 400 || !shadow || shadow->owner != model) {
        add_node(model, root);
    } else if (choice < 440) {
        hash_or_pin(model, model->roots[root], model->shadow_roots[root]);
    } else if (choice < 460 && model->conservative) {
        leave_to_stack(model, root);
    } else {
        change_node(model, root, pick(model, MODEL_ROOTS));
    }
}

void model_run(struct model *model, unsigned steps)
{
    for (unsigned i = 1; i <= steps; i++) {
        step(model);
        if (i % STEPS_BETWEEN_CHECKS == 0)
            model_check(model);
    }
}

/* Puts a node that is new to this check on the end of its list, and returns the new end. */
static struct shadow **reach(struct model *model, struct node *node, struct shadow *shadow,
                             struct shadow **end)
{
    require_match(node, shadow);
    if (!shadow || shadow->owner != model)
        return end;
    if (shadow->checked == model->checks) {
        require(shadow->node == node, "a node has been copied twice");
        return end;
    }
    require(!shadow->pinned || shadow->pinned == node, "a pinned node has moved");
    require(!shadow->hash || shadow->hash == memgc_hash(self, node), "a hash has changed");
    shadow->checked = model->checks;
    shadow->node = node;
    shadow->next_to_check = NULL;
    *end = shadow;
    return &shadow->next_to_check;
}

size_t model_check(struct model *model)
{
    struct shadow *first = NULL, **end = &first;
    size_t words = 0;
    model->checks++;
    for (size_t i = 0; i < MODEL_ROOTS; i++)
        end = reach(model, model->roots[i], model->shadow_roots[i], end);
    for (struct shadow *shadow = first; shadow; shadow = shadow->next_to_check) {
        words += 1 + node_type.size / 8 + shadow->length + (shadow->has_weak ? WEAK_WORDS : 0);
        for (size_t i = 0; i < shadow->length; i++)
            end = reach(model, shadow->node->edges[i], shadow->edges[i], end);
    }
    for (struct shadow *shadow = first; shadow; shadow = shadow->next_to_check) {
        const struct shadow *target = shadow->has_weak ? shadow->weak : NULL;
        if (target && target->owner == model && target->checked == model->checks) {
            require(memgc_weak_refers_to(self, shadow->node->weak, target->node),
                    "a weak reference has lost a live target");
        }
    }
    return words;
}
