/* Each mistake that the collector can see ends in a message that names it. */
#include "tests/gc/support.h"

#include <string.h>

static struct pair *rooted;

static void open_with_old_list(long count)
{
    open_checked_heap();
    memgc_root(self, &rooted);
    rooted = make_list(count);
    memgc_collect(self, MEMGC_FULL);
}

static void store_young_without_barrier(void)
{
    open_with_old_list(1);
    rooted->item = cons(0, NULL);
    memgc_collect(self, MEMGC_MINOR);
}

static void overwrite_without_barrier_while_marking(void)
{
    open_with_old_list(20000);
    memgc_collect(self, MEMGC_SLICE);
    struct pair *late = rooted;
    while (late->value > 1)
        late = late->next;
    MEMGC_SET(self, rooted->item, late->next);
    late->next = NULL;
    memgc_collect(self, MEMGC_FULL);
}

static void use_after_free(void)
{
    open_with_old_list(2);
    struct pair *unrooted = rooted->next;
    MEMGC_SET(self, rooted->next, NULL);
    memgc_collect(self, MEMGC_FULL);
    memgc_handle_new(self, "late", unrooted);
    memgc_verify(self);
}

static void use_unrooted_under_stress(void)
{
    open_heap((struct memgc_options){.flags = MEMGC_STRESS});
    struct pair *unrooted = cons(0, NULL);
    cons(1, NULL);
    cons(2, unrooted);
}

static void overrun(void)
{
    open_checked_heap();
    char *bytes = memgc_new_array(self, &bytes_type, 8);
    cons(0, NULL);
    memset(bytes, 'x', 16);
    memgc_verify(self);
}

static void allocate_while_blocked(void)
{
    open_with_old_list(1);
    cons(0, NULL);
    memgc_blocking_begin(self);
    cons(0, NULL);
}

static void *poll_with(void *mutator)
{
    memgc_collect(mutator, MEMGC_MINOR);
    return NULL;
}

static void borrow_a_mutator(void)
{
    open_checked_heap();
    pthread_t thread;
    pthread_create(&thread, NULL, poll_with, self);
    pthread_join(thread, NULL);
}

static void allocate_on_event(const struct memgc_event *event, void *context)
{
    (void)event, (void)context;
    cons(0, NULL);
}

static void allocate_in_listener(void)
{
    open_heap((struct memgc_options){.listener = allocate_on_event});
    memgc_collect(self, MEMGC_MINOR);
}

static void describe_a_field_outside_the_struct(void)
{
    static const struct memgc_field fields[] = {{"stray", 16}};
    static const struct memgc_type type = {"short", 16, fields, 1, MEMGC_BYTES};
    open_checked_heap();
    memgc_new(self, &type);
}

static void never_close_a_scope(void)
{
    open_checked_heap();
    for (;;)
        memgc_root(self, &rooted);
}

static void free_a_handle_twice(void)
{
    open_checked_heap();
    struct memgc_handle *handle = memgc_handle_new(self, "twice", NULL);
    memgc_handle_free(self, handle);
    memgc_handle_free(self, handle);
}

static void stay_attached(void *attached)
{
    static atomic_bool never;
    atomic_store((atomic_bool *)attached, true);
    await(&never);
}

static void destroy_a_heap_in_use(void)
{
    static atomic_bool attached;
    open_checked_heap();
    start_thread(stay_attached, &attached);
    await(&attached);
    memgc_heap_destroy(test_heap);
}

static const struct {
    void (*commit)(void);
    const char *message;
} mistakes[] = {
    {store_young_without_barrier, "pair.item at"},
    {overwrite_without_barrier_while_marking, "overwritten without the barrier"},
    {use_after_free, "root \"late\" refers to"},
    {use_unrooted_under_stress, "not rooted across a collection"},
    {overrun, "is damaged"},
    {allocate_while_blocked, "inside a blocking section"},
    {borrow_a_mutator, "not its own"},
    {allocate_in_listener, "inside a listener"},
    {describe_a_field_outside_the_struct, "field \"stray\" of type \"short\""},
    {never_close_a_scope, "scope never closed"},
    {free_a_handle_twice, "after it was freed"},
    {destroy_a_heap_in_use, "another thread is attached"},
};

START_TEST(a_mistake_is_named)
{
    assert_aborts(mistakes[_i].commit, mistakes[_i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_mistake_is_named, 0, sizeof mistakes / sizeof *mistakes);
}
