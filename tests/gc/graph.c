/* Random graphs against their shadows, with the verifier checking every collection. */
#include "tests/gc/model.h"

enum { MAX_THREADS = 16 };

static const unsigned thread_counts[] = {1, 2, MAX_THREADS};

static struct model models[MAX_THREADS];
static unsigned steps_each;
static uint64_t heap_flags;
static pthread_barrier_t all_attached;

static void run_model(void *argument)
{
    struct model *model = argument;
    ck_assert(model_open(model, test_seed() * MAX_THREADS + (size_t)(model - models)));
    model->conservative = heap_flags & MEMGC_CONSERVATIVE;
    memgc_blocking_begin(self);
    pthread_barrier_wait(&all_attached);
    memgc_blocking_end(self);
    model_run(model, steps_each);
    model_check(model);
    model_close(model);
}

static void run_threads(unsigned count, unsigned steps, uint64_t flags)
{
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB, .workers = 4, .flags = flags});
    model_open_mailboxes();
    heap_flags = flags;
    steps_each = steps / count;
    pthread_barrier_init(&all_attached, NULL, count);
    pthread_t threads[MAX_THREADS];
    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(run_model, &models[i]);
    for (unsigned i = 0; i < count; i++)
        join_thread(threads[i]);

    /* The program did run while collections were marking. */
    struct memgc_stats stats = stats_now();
    ck_assert_uint_gt(stats.major_collections, 0);
    ck_assert_uint_gt(stats.major_slices, stats.major_collections);
    model_close_mailboxes();
    if (!(flags & MEMGC_CONSERVATIVE)) /* or any stale word may keep a part of the graph */
        ck_assert_uint_eq(live_words_after_full_collection(), 0);
    for (unsigned i = 0; i < count; i++)
        model_free(&models[i]);
    memgc_heap_destroy(test_heap);
}

START_TEST(random_graphs_match_their_shadows)
{
    run_threads(thread_counts[_i], 40000, MEMGC_VERIFY);
}
END_TEST

START_TEST(random_graphs_match_their_shadows_under_stress)
{
    run_threads(thread_counts[_i], 4000, MEMGC_VERIFY | MEMGC_STRESS);
}
END_TEST

static const uint64_t ways_to_move[] = {MEMGC_CONSERVATIVE, MEMGC_COMPACT,
                                        MEMGC_CONSERVATIVE | MEMGC_COMPACT};

START_TEST(random_graphs_match_with_conservative_stacks_and_compaction)
{
    uint64_t stress = _i / 9 ? MEMGC_STRESS : 0;
    run_threads(thread_counts[_i % 3], stress ? 2000 : 12000,
                MEMGC_VERIFY | stress | ways_to_move[_i / 3 % 3]);
}
END_TEST

START_TEST(a_full_collection_keeps_exactly_what_the_shadow_reaches)
{
    open_heap((struct memgc_options){.nursery_bytes = 8 * KIB});
    ck_assert(model_open(models, test_seed()));
    for (int round = 0; round < 50; round++) {
        model_run(models, 1000);
        uint64_t live_words = live_words_after_full_collection();
        ck_assert_uint_eq(live_words, model_check(models));
    }
    model_free(models);
}
END_TEST

START_TEST(random_graphs_with_large_nodes_match_their_shadows)
{
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB, .flags = MEMGC_VERIFY});
    ck_assert(model_open(models, test_seed()));
    models->large_one_in = 30;
    model_run(models, 1500);
    ck_assert_uint_gt(stats_now().freed_words * 8, MIB);
    uint64_t live_words = live_words_after_full_collection();
    ck_assert_uint_eq(live_words, model_check(models));
    model_free(models);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_graphs_with_large_nodes_match_their_shadows);
    tcase_add_loop_test(tests, random_graphs_match_their_shadows, 0, 3);
    tcase_add_loop_test(tests, random_graphs_match_their_shadows_under_stress, 0, 3);
    tcase_add_loop_test(tests, random_graphs_match_with_conservative_stacks_and_compaction, 0, 18);
    tcase_add_test(tests, a_full_collection_keeps_exactly_what_the_shadow_reaches);
}
