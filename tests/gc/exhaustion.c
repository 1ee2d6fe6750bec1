/* The heap's limit, and a system that refuses memory. This is linked with --wrap=mmap. */
#include "tests/gc/model.h"

#include "runtime/gc/heap.h"

#include <errno.h>
#include <limits.h>
#include <memgc/profile.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long maps, fail_from = LONG_MAX, fail_to = LONG_MAX;

void *__real_mmap(void *start, size_t bytes, int access, int flags, int fd, off_t offset);
void *__wrap_mmap(void *start, size_t bytes, int access, int flags, int fd, off_t offset);

void *__wrap_mmap(void *start, size_t bytes, int access, int flags, int fd, off_t offset)
{
    long number = maps++;
    if (number < fail_from || number >= fail_to)
        return __real_mmap(start, bytes, access, flags, fd, offset);
    errno = ENOMEM;
    return MAP_FAILED;
}

static long fill(struct pair **list)
{
    long count = 0;
    for (struct pair *longer; (longer = cons(count, *list)); count++)
        *list = longer;
    ck_assert_int_eq(errno, ENOMEM);
    return count;
}

START_TEST(at_the_limit_allocation_fails_and_the_heap_stays_usable)
{
    enum { LIMIT = 4 * MIB };
    open_heap((struct memgc_options){.limit_bytes = LIMIT});
    struct pair *list = NULL;
    memgc_root(self, &list);
    for (int round = 0; round < 3; round++) {
        long count = fill(&list);
        ck_assert_int_gt(count * PAIR_WORDS * 8, LIMIT * 3 / 4);
        ck_assert_int_lt(count * PAIR_WORDS * 8, LIMIT);
        ck_assert_ptr_null(memgc_new_array(self, &bytes_type, MIB));
        memgc_verify(self);
        assert_list(list, count);
        list = NULL;
        ck_assert_ptr_nonnull(memgc_new_array(self, &bytes_type, 3 * MIB));
    }
}
END_TEST

START_TEST(at_the_limit_scattered_free_cells_are_used)
{
    open_heap((struct memgc_options){.limit_bytes = 2 * MIB});
    struct pair *list = NULL, *second = NULL;
    memgc_root(self, &list);
    memgc_root(self, &second);
    long count = fill(&list);
    for (struct pair *pair = list; pair && pair->next; pair = pair->next)
        MEMGC_SET(self, pair->next, pair->next->next);
    ck_assert_int_eq(fill(&second), count / 2);
    assert_list(second, count / 2);
}
END_TEST

START_TEST(the_limit_holds_for_objects_that_fill_half_a_segment)
{
    enum { LIMIT = 32 * MIB };
    open_heap((struct memgc_options){.limit_bytes = LIMIT});
    size_t count = 0;
    for (void *buffer; (buffer = memgc_new_array(self, &bytes_type, MIB)); count++)
        memgc_handle_new(self, "buffer", buffer);
    ck_assert_uint_gt(count, 24);
    ck_assert_uint_le(stats_now().heap_words * 8, LIMIT);
}
END_TEST

START_TEST(a_burst_of_stores_is_remembered_within_the_limit_and_leaves_nothing_behind)
{
    enum { SLOTS = 400000 };
    open_heap((struct memgc_options){.limit_bytes = _i ? 8 * MIB : 0});
    const struct word_stack *remembered = &mutator_of(self)->remembered;
    struct pair **array = memgc_new_array(self, &refs_type, SLOTS);
    memgc_root(self, &array);
    struct pair *young = cons(7, NULL);
    for (int i = 0; i < SLOTS; i++)
        MEMGC_SET(self, array[i], young);
    ck_assert_uint_le(remembered->count, _i ? SLOTS / 10 : SLOTS);
    memgc_collect(self, MEMGC_MINOR);
    ck_assert_uint_lt(remembered->capacity, SLOTS / 4);
    ck_assert(array[0] != young && array[SLOTS - 1] == array[0]);
}
END_TEST

static void ignore(struct memgc_mutator *mutator, void *object, void *context)
{
    (void)mutator, (void)object, (void)context;
}

/* Grows every kind of memory that the collector has, and keeps whatever it is given. */
static void fan_out(struct pair ***array)
{
    enum { SLOTS = 1500 };
    *array = memgc_new_array(self, &refs_type, SLOTS);
    for (long i = 0; *array && i < SLOTS; i++) {
        struct pair *pair = cons(i, i % 3 ? (*array)[i - 1] : NULL);
        MEMGC_SET(self, (*array)[i], pair);
        if (pair && i % 500 == 0) {
            memgc_handle_new(self, "pair", pair);
            memgc_finalizer_add(self, pair, ignore, NULL);
            memgc_external_add(self, pair, KIB);
        }
    }
    memgc_new_array(self, &bytes_type, 3 * MIB);
}

static void exercise(void)
{
    struct model model;
    struct pair **array = NULL;
    memgc_root(self, &array);
    if (!model_open(&model, test_seed()))
        return;
    struct memgc_tracker tracker = {.size = sizeof tracker, .rate = 0.01, .max_frames = 4};
    memgc_profile_start(self, &tracker, NULL);
    model_run(&model, 1000);
    fan_out(&array);
    model_run(&model, 1000);
    memgc_collect(self, MEMGC_FULL);

    fail_to = 0;
    memgc_verify(self);
    for (size_t i = 0; array && i < memgc_length(array); i++)
        if (array[i] && array[i]->value != (long)i)
            ck_abort_msg("slot %zu is wrong", i);
    model.refusals = 0;
    model_run(&model, 400);
    ck_assert_uint_eq(model.refusals, 0);
    model_free(&model);
}

/* The loop's first run fails one request each time, and its second every request from then on. */
START_TEST(each_request_to_the_system_can_fail_without_harm)
{
    struct memgc_options options = {
        .size = sizeof options, .nursery_bytes = 64 * KIB, .workers = 1};
    long requests = LONG_MAX;
    for (fail_from = 0; fail_from <= requests; fail_from++) {
        maps = 0;
        fail_to = _i ? LONG_MAX : fail_from + 1;
        int error = memgc_heap_create(&options, &test_heap);
        if (error == 0) {
            error = memgc_attach(test_heap, &self);
            if (error == 0)
                exercise();
            memgc_heap_destroy(test_heap);
        }
        ck_assert(error == 0 || (error == -ENOMEM && strstr(memgc_error(), "no memory")));
        if (maps <= fail_from)
            requests = maps;
    }
    ck_assert_int_gt(requests, 15);
}
END_TEST

START_TEST(marking_and_remembering_need_no_memory)
{
    enum { SLOTS = 2000 };
    open_heap((struct memgc_options){.flags = MEMGC_VERIFY});
    struct pair **array = memgc_new_array(self, &refs_type, SLOTS);
    memgc_root(self, &array);
    struct pair *list = make_list(3 * SLOTS);
    fail_from = 0;
    for (long i = 0; i < SLOTS; i++, list = list->next->next->next)
        MEMGC_SET(self, array[i], list);
    ck_assert_uint_eq(live_words_after_full_collection(), 1 + SLOTS + 3 * SLOTS * PAIR_WORDS);
    fail_to = 0;
    memgc_verify(self);
    assert_list(array[0], 3 * SLOTS);
}
END_TEST

static bool is_resident(const void *address)
{
    unsigned char state;
    void *page = (void *)((uintptr_t)address & -(uintptr_t)getpagesize());
    return mincore(page, 1, &state) == 0 && state & 1;
}

START_TEST(freed_memory_goes_back_to_the_system)
{
    enum { OBJECTS = 512, OBJECT_BYTES = 120 * KIB };
    const size_t kept_every = _i ? 16 : OBJECTS; /* one in each segment, or none */
    open_heap((struct memgc_options){.nursery_bytes = MIB});
    char **objects = memgc_new_array(self, &refs_type, OBJECTS);
    const char *middles[OBJECTS];
    memgc_root(self, &objects);
    for (size_t i = 0; i < OBJECTS; i++) {
        MEMGC_SET(self, objects[i], memgc_new_array(self, &bytes_type, OBJECT_BYTES));
        middles[i] = objects[i] + OBJECT_BYTES / 2;
    }
    for (size_t i = 0; i < OBJECTS; i++)
        if (i % kept_every)
            MEMGC_SET(self, objects[i], NULL);
    memgc_collect(self, MEMGC_FULL);

    size_t resident = 0;
    for (size_t i = 0; i < OBJECTS; i++)
        resident += is_resident(middles[i]);
    ck_assert_uint_lt(resident, OBJECTS / 4);
    ck_assert_uint_lt(stats_now().heap_words * 8, OBJECTS * OBJECT_BYTES / 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, at_the_limit_allocation_fails_and_the_heap_stays_usable);
    tcase_add_test(tests, at_the_limit_scattered_free_cells_are_used);
    tcase_add_test(tests, the_limit_holds_for_objects_that_fill_half_a_segment);
    tcase_add_loop_test(
        tests, a_burst_of_stores_is_remembered_within_the_limit_and_leaves_nothing_behind, 0, 2);
    tcase_add_loop_test(tests, each_request_to_the_system_can_fail_without_harm, 0, 2);
    tcase_add_test(tests, marking_and_remembering_need_no_memory);
    tcase_add_loop_test(tests, freed_memory_goes_back_to_the_system, 0, 2);
}
