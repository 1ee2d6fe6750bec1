/* When collections come, how much each does, and what the statistics and the listener say. */
#include "tests/gc/support.h"

#include <string.h>

static struct {
    uint64_t count[MEMGC_EVENT_PAUSE + 1];
    uint64_t duration_ns[MEMGC_EVENT_PAUSE + 1];
    uint64_t peak_heap_words;
    uint64_t shrinkings, last_heap_words;
    const char *last_cause;
} heard;

static void hear(const struct memgc_event *event, void *context)
{
    (void)context;
    heard.count[event->kind]++;
    heard.duration_ns[event->kind] += event->duration_ns;
    if (event->stats->heap_words > heard.peak_heap_words)
        heard.peak_heap_words = event->stats->heap_words;
    heard.shrinkings += event->stats->heap_words < heard.last_heap_words;
    heard.last_heap_words = event->stats->heap_words;
    if (event->kind == MEMGC_EVENT_PAUSE)
        heard.last_cause = event->cause;
}

START_TEST(the_listener_and_the_statistics_agree)
{
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB, .listener = hear});
    for (int i = 0; i < 20; i++)
        make_list(10000);
    ck_assert_str_eq(heard.last_cause, "nursery full");
    memgc_collect(self, MEMGC_FULL);
    ck_assert_str_eq(heard.last_cause, "explicit");
    cons(0, NULL);

    struct memgc_stats stats = stats_now();
    ck_assert_uint_eq(stats.allocated_words, (20 * 10000 + 1) * PAIR_WORDS);
    ck_assert_uint_eq(stats.recent_words, PAIR_WORDS);
    ck_assert_uint_gt(stats.major_collections, 2);
    ck_assert_uint_eq(stats.minor_collections, heard.count[MEMGC_EVENT_MINOR]);
    ck_assert_uint_eq(stats.major_slices, heard.count[MEMGC_EVENT_SLICE]);
    ck_assert_uint_eq(stats.major_collections, heard.count[MEMGC_EVENT_MAJOR]);
    ck_assert_uint_eq(stats.pauses, heard.count[MEMGC_EVENT_PAUSE]);
    ck_assert_uint_eq(stats.pause_total_ns, heard.duration_ns[MEMGC_EVENT_PAUSE]);
    ck_assert_uint_eq(heard.duration_ns[MEMGC_EVENT_SLICE], heard.duration_ns[MEMGC_EVENT_MAJOR]);
}
END_TEST

START_TEST(large_objects_count_toward_the_nursery_budget)
{
    open_heap((struct memgc_options){.nursery_bytes = 2 * MIB, .listener = hear});
    for (uint64_t i = 1; i <= 1024; i++) {
        memgc_new_array(self, &refs_type, 1024);
        ck_assert_uint_eq(heard.count[MEMGC_EVENT_MINOR], i / 256);
    }
    ck_assert_str_eq(heard.last_cause, "old allocation");
}
END_TEST

START_TEST(the_heap_grows_by_what_the_option_allows)
{
    enum { LISTS = 256, PAIRS = 2048, LIVE_WORDS = LISTS * PAIRS * PAIR_WORDS };
    const unsigned growth = _i ? 25 : 100;
    open_heap((struct memgc_options){
        .nursery_bytes = 256 * KIB, .growth_percent = growth, .listener = hear});
    struct pair **lists = memgc_new_array(self, &refs_type, LISTS);
    memgc_root(self, &lists);
    for (int i = 0; i < 5 * LISTS; i++)
        MEMGC_SET(self, lists[i % LISTS], make_list(PAIRS));

    /* The slack is for headers and for rounding up to whole segments. */
    ck_assert_uint_le(heard.peak_heap_words, LIVE_WORDS / 100 * (100 + growth + 30));
    ck_assert_uint_ge(heard.peak_heap_words, LIVE_WORDS / 100 * (100 + growth / 2));
    ck_assert_uint_gt(stats_now().major_slices, 5 * stats_now().major_collections);
}
END_TEST

START_TEST(a_larger_nursery_promotes_less_of_a_window_that_slides)
{
    enum { LISTS = 128, PAIRS = 1024, ROUNDS = 32 * LISTS }; /* 4 MiB alive, of 128 */
    open_heap((struct memgc_options){.nursery_bytes = 32 * MIB, .workers = 1});
    struct pair **lists = memgc_new_array(self, &refs_type, LISTS);
    memgc_root(self, &lists);
    for (int i = 0; i < ROUNDS; i++)
        MEMGC_SET(self, lists[i % LISTS], make_list(PAIRS));
    ck_assert_uint_lt(stats_now().promoted_words, stats_now().allocated_words / 5);
}
END_TEST

START_TEST(a_stream_of_huge_objects_is_freed_as_it_goes)
{
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB, .listener = hear});
    struct pair *list = make_list(200000);
    memgc_root(self, &list);
    for (int i = 0; i < 100; i++)
        memgc_new_array(self, &bytes_type, 16 * MIB);
    ck_assert_uint_lt(heard.peak_heap_words * 8, 128 * MIB);
}
END_TEST

START_TEST(stores_alone_ask_for_a_collection_before_the_remembered_set_grows_long)
{
    enum { SLOTS = 40000 };
    open_heap((struct memgc_options){.listener = hear});
    struct pair **array = memgc_new_array(self, &refs_type, SLOTS);
    memgc_root(self, &array);
    struct pair *young = cons(0, NULL);
    for (int i = 0; i < SLOTS; i++)
        MEMGC_SET(self, array[i], young);
    ck_assert_uint_eq(heard.count[MEMGC_EVENT_MINOR], 0);
    memgc_poll(self);
    ck_assert_str_eq(heard.last_cause, "remembered set full");
    ck_assert_ptr_eq(array[0], array[SLOTS - 1]);
}
END_TEST

START_TEST(a_full_collection_frees_what_died_during_an_incremental_one)
{
    open_checked_heap();
    struct pair *list = make_list(20000);
    memgc_root(self, &list);
    memgc_collect(self, MEMGC_FULL);
    uint64_t finished = stats_now().major_collections;
    memgc_collect(self, MEMGC_SLICE);
    ck_assert_uint_eq(stats_now().major_collections, finished);
    list = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

START_TEST(a_stream_of_objects_born_old_is_paid_for_in_short_slices)
{
    enum { PAIRS = 1000000, SLICE_PAIRS = 100000 };
    open_heap((struct memgc_options){.workers = 1});
    struct pair *list = make_list(PAIRS);
    memgc_root(self, &list);
    memgc_collect(self, MEMGC_FULL);
    struct memgc_stats before = stats_now();
    while (stats_now().major_collections == before.major_collections)
        memgc_new_array(self, &bytes_type, (_i ? 256 : 4) * KIB);
    ck_assert_uint_gt(stats_now().major_slices - before.major_slices, PAIRS / SLICE_PAIRS);
    ck_assert_uint_lt(stats_now().heap_words, 5 * PAIRS * PAIR_WORDS / 2);
}
END_TEST

START_TEST(large_objects_reuse_their_mappings_and_find_them_zeroed)
{
    enum { LIVE = 8, ROUNDS = 100 };
    const size_t bytes = (size_t[]){700 * KIB, MIB, 3 * MIB}[_i];
    open_heap((struct memgc_options){.listener = hear});
    char **pool = memgc_new_array(self, &refs_type, LIVE);
    memgc_root(self, &pool);
    for (size_t i = 0; i < ROUNDS; i++) {
        size_t length = bytes - i % 3 * 8;
        char *buffer = memgc_new_array(self, &bytes_type, length);
        ck_assert_uint_eq(memgc_length(buffer), length);
        ck_assert(buffer[0] == 0 && memcmp(buffer, buffer + 1, length - 1) == 0);
        MEMGC_SET(self, pool[i % LIVE], memset(buffer, 1, length));
    }
    ck_assert_uint_gt(stats_now().major_collections, 5);
    ck_assert_uint_le(heard.shrinkings, 1);
    ck_assert_uint_lt(heard.peak_heap_words * 8, (LIVE + 1) * bytes + 16 * MIB);
    pool = NULL;
    memgc_collect(self, MEMGC_FULL);
    ck_assert_uint_lt(stats_now().heap_words * 8, 3 * MIB);
}
END_TEST

START_TEST(a_heap_that_has_died_is_given_back_though_nothing_is_promoted)
{
    enum { PAIRS = 1000000, BYTES = PAIRS * PAIR_WORDS * 8 };
    open_heap((struct memgc_options){.nursery_bytes = 256 * KIB});
    make_list(PAIRS);
    for (int i = 0; i < 6 * BYTES / KIB; i++)
        memgc_new_array(self, &bytes_type, KIB);
    ck_assert_uint_lt(stats_now().live_words, KIB);
    ck_assert_uint_lt(stats_now().heap_words * 8, BYTES / 4);
}
END_TEST

START_TEST(a_heap_that_does_not_change_is_marked_less_and_less_often)
{
    enum { PAIRS = 32 * KIB, BYTES = PAIRS * PAIR_WORDS * 8, TURNOVERS = 200 };
    open_heap((struct memgc_options){.nursery_bytes = 64 * KIB});
    struct pair *list = make_list(PAIRS);
    memgc_root(self, &list);
    memgc_collect(self, MEMGC_FULL);
    uint64_t before = stats_now().major_collections;
    for (int i = 0; i < TURNOVERS * BYTES / KIB; i++)
        memgc_new_array(self, &bytes_type, KIB);
    ck_assert_uint_ge(stats_now().major_collections - before, TURNOVERS / 64);
    ck_assert_uint_le(stats_now().major_collections - before, TURNOVERS / 64 + 4);
}
END_TEST

START_TEST(a_short_queue_keeps_a_small_heap_although_all_of_it_is_promoted)
{
    open_heap((struct memgc_options){.listener = hear});
    struct pair *tail = cons(0, NULL);
    memgc_root(self, &tail);
    for (long i = 0; i < 1000000; i++) {
        MEMGC_SET(self, tail->next, cons(i, NULL));
        tail = tail->next;
    }
    ck_assert_uint_gt(stats_now().promoted_words, stats_now().allocated_words / 2);
    ck_assert_uint_le(heard.peak_heap_words * 8, 11 * MIB);
}
END_TEST

static void scan_many(struct memgc_visitor *visitor, void *slots)
{
    memgc_visit(visitor, slots, 2 * MIB);
}

START_TEST(the_nursery_grows_for_millions_of_roots_and_shrinks_when_they_go)
{
    static void *slots[2 * MIB];
    open_heap((struct memgc_options){.workers = _i ? 16 : 1});
    ck_assert_int_eq(memgc_scanner_add(self, "many", scan_many, slots), 0);
    for (int i = 0; i < 64 * KIB; i++)
        memgc_new_array(self, &bytes_type, KIB);
    ck_assert_uint_le(stats_now().minor_collections, 5);
    ck_assert_int_eq(memgc_scanner_remove(self, scan_many, slots), 0);
    memgc_collect(self, MEMGC_FULL);
    if (!_i)
        ck_assert_uint_le(stats_now().heap_words * 8, 10 * MIB);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_nursery_grows_for_millions_of_roots_and_shrinks_when_they_go, 0,
                        2);
    tcase_add_loop_test(tests, a_stream_of_objects_born_old_is_paid_for_in_short_slices, 0, 2);
    tcase_add_loop_test(tests, large_objects_reuse_their_mappings_and_find_them_zeroed, 0, 3);
    tcase_add_test(tests, a_heap_that_has_died_is_given_back_though_nothing_is_promoted);
    tcase_add_test(tests, a_heap_that_does_not_change_is_marked_less_and_less_often);
    tcase_add_test(tests, a_short_queue_keeps_a_small_heap_although_all_of_it_is_promoted);
    tcase_add_test(tests, the_listener_and_the_statistics_agree);
    tcase_add_test(tests, large_objects_count_toward_the_nursery_budget);
    tcase_add_loop_test(tests, the_heap_grows_by_what_the_option_allows, 0, 2);
    tcase_add_test(tests, a_larger_nursery_promotes_less_of_a_window_that_slides);
    tcase_add_test(tests, a_stream_of_huge_objects_is_freed_as_it_goes);
    tcase_add_test(tests, stores_alone_ask_for_a_collection_before_the_remembered_set_grows_long);
    tcase_add_test(tests, a_full_collection_frees_what_died_during_an_incremental_one);
}
