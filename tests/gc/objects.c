/* Allocation, the barrier and roots, on one thread. */
#include "tests/gc/support.h"

#include <errno.h>
#include <setjmp.h>
#include <string.h>

static bool is_all(const unsigned char *bytes, size_t count, unsigned char value)
{
    return count == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0);
}

START_TEST(reachable_objects_survive_and_the_rest_are_freed)
{
    open_checked_heap();
    struct pair *list = make_list(5000);
    memgc_root(self, &list);
    make_list(5000);
    ck_assert_uint_eq(live_words_after_full_collection(), 5000 * PAIR_WORDS);
    assert_list(list, 5000);
    list = NULL;
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    ck_assert_uint_eq(stats_now().freed_words, stats_now().promoted_words);
}
END_TEST

START_TEST(objects_of_every_size_are_zeroed_apart_and_keep_their_length)
{
    enum { SIZES = 140, MAX_BYTES = 3 * MIB };
    open_heap((struct memgc_options){0});
    unsigned char **kept = memgc_new_array(self, &refs_type, 2 * SIZES);
    memgc_root(self, &kept);
    for (int round = 0; round < 2; round++) {
        size_t lengths[2 * SIZES], count = 0;
        for (size_t length = 0; length < MAX_BYTES; length += count % 2 ? 0 : 1 + length / 8) {
            unsigned char *bytes = memgc_new_array(self, &bytes_type, length);
            ck_assert(is_all(bytes, length, 0));
            MEMGC_SET(self, kept[count], memset(bytes, (int)count % 255 + 1, length));
            lengths[count++] = length;
        }
        memgc_collect(self, MEMGC_FULL);
        for (size_t i = 0; i < count; i++) {
            ck_assert_uint_eq(memgc_length(kept[i]), lengths[i]);
            ck_assert_ptr_eq(memgc_type_of(kept[i]), &bytes_type);
            ck_assert(is_all(kept[i], lengths[i], i % 255 + 1));
            MEMGC_SET(self, kept[i], NULL);
        }
        memgc_collect(self, MEMGC_SLICE);
    }
}
END_TEST

START_TEST(immediates_are_left_alone_even_if_they_look_young)
{
    open_checked_heap();
    char **array = memgc_new_array(self, &refs_type, 8);
    memgc_root(self, &array);
    char *young = (char *)cons(0, NULL);
    for (int tag = 1; tag < 8; tag++)
        MEMGC_SET(self, array[tag], young + tag);
    ck_assert_uint_eq(live_words_after_full_collection(), 9);
    for (int tag = 1; tag < 8; tag++)
        ck_assert_ptr_eq(array[tag], young + tag);
}
END_TEST

START_TEST(a_pinned_object_stays_put_and_may_be_filled_by_assignment)
{
    open_checked_heap();
    struct pair *list = make_list(3);
    memgc_root(self, &list);
    struct pair *pinned = memgc_new_pinned(self, &pair_type, 0), *rooted = pinned;
    *pinned = (struct pair){.next = list, .value = 3};
    list = NULL;
    memgc_root(self, &rooted);
    memgc_collect(self, MEMGC_FULL);
    ck_assert_ptr_eq(rooted, pinned);
    assert_list(pinned, 4);
}
END_TEST

START_TEST(set_reads_its_place_after_the_value_has_allocated)
{
    open_heap((struct memgc_options){.flags = MEMGC_STRESS | MEMGC_VERIFY});
    struct pair *head = cons(5, NULL);
    memgc_root(self, &head);
    MEMGC_SET(self, head->next, make_list(5));
    assert_list(head, 6);
    ck_assert_uint_eq(stats_now().minor_collections, 6);
}
END_TEST

START_TEST(copy_handles_overlap_in_young_and_old_arrays)
{
    const long length = _i ? 1000 : 10;
    open_checked_heap();
    struct pair **array = memgc_new_array(self, &refs_type, length);
    memgc_root(self, &array);
    for (long i = 0; i < length / 2; i++)
        MEMGC_SET(self, array[i], cons(i, NULL));
    memgc_copy(self, array + 3, array, length / 2);
    memgc_collect(self, MEMGC_FULL);
    for (long i = 0; i < length / 2; i++)
        ck_assert_int_eq(array[i + 3]->value, i);
}
END_TEST

START_TEST(oversized_requests_fail_and_do_not_wrap_round)
{
    static const size_t lengths[] = {SIZE_MAX, SIZE_MAX - 7, SIZE_MAX / 8 + 2, SIZE_MAX / 2,
                                     (size_t)1 << 47};
    static const struct memgc_type vast_type = {.name = "vast", .size = SIZE_MAX - 3};
    open_heap((struct memgc_options){.limit_bytes = 64 * MIB});
    churn(KIB);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        errno = 0;
        ck_assert_ptr_null(memgc_new_array(self, &refs_type, lengths[i]));
        ck_assert_ptr_null(memgc_new_array(self, &bytes_type, lengths[i]));
        ck_assert_ptr_null(memgc_new_pinned(self, &pair_type, lengths[i]));
        ck_assert_int_eq(errno, ENOMEM);
    }
    ck_assert_ptr_null(memgc_new(self, &vast_type));
    assert_list(make_list(100), 100);
}
END_TEST

static jmp_buf escape;

static void root_and_escape(int depth)
{
    struct pair *list = make_list(10);
    memgc_root(self, &list);
    if (depth == 0)
        longjmp(escape, 1);
    if (depth > 0)
        root_and_escape(depth - 1);
}

START_TEST(closing_an_outer_scope_cleans_up_after_longjmp)
{
    open_checked_heap();
    memgc_scope scope = memgc_scope_open(self);
    if (setjmp(escape) == 0)
        root_and_escape(20);
    memgc_scope_close(self, scope);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

START_TEST(a_handle_follows_its_object_until_it_is_freed)
{
    open_checked_heap();
    struct memgc_handle *doomed = memgc_handle_new(self, "doomed", make_list(7));
    struct memgc_handle *handle = memgc_handle_new(self, NULL, make_list(1));
    memgc_handle_free(self, doomed);
    memgc_handle_set(self, handle, make_list(20));
    ck_assert_uint_eq(live_words_after_full_collection(), 20 * PAIR_WORDS);
    assert_list(memgc_handle_get(handle), 20);
    memgc_handle_free(self, handle);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

static void scan_three(struct memgc_visitor *visitor, void *slots)
{
    memgc_visit(visitor, slots, 3);
}

START_TEST(a_scanner_gives_roots_until_it_is_removed)
{
    open_checked_heap();
    struct pair *slots[3] = {0};
    ck_assert_int_eq(memgc_scanner_add(self, "three", scan_three, slots), 0);
    slots[0] = make_list(3000);
    slots[2] = make_list(3000);
    ck_assert_uint_eq(live_words_after_full_collection(), 6000 * PAIR_WORDS);
    assert_list(slots[0], 3000);
    assert_list(slots[2], 3000);
    ck_assert_int_eq(memgc_scanner_remove(self, scan_three, NULL), -ENOENT);
    ck_assert_int_eq(memgc_scanner_remove(self, scan_three, slots), 0);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
}
END_TEST

START_TEST(heaps_are_independent)
{
    open_checked_heap();
    struct memgc_heap *first_heap = test_heap;
    struct memgc_mutator *first = self;
    struct pair *list = make_list(100), *address = list;
    memgc_root(self, &list);

    open_checked_heap();
    churn(MIB);
    ck_assert_uint_eq(live_words_after_full_collection(), 0);
    memgc_heap_destroy(test_heap);

    self = first;
    ck_assert_ptr_eq(list, address);
    ck_assert_uint_eq(stats_now().minor_collections, 0);
    ck_assert_uint_eq(live_words_after_full_collection(), 100 * PAIR_WORDS);
    memgc_heap_destroy(first_heap);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reachable_objects_survive_and_the_rest_are_freed);
    tcase_add_test(tests, objects_of_every_size_are_zeroed_apart_and_keep_their_length);
    tcase_add_test(tests, immediates_are_left_alone_even_if_they_look_young);
    tcase_add_test(tests, a_pinned_object_stays_put_and_may_be_filled_by_assignment);
    tcase_add_test(tests, set_reads_its_place_after_the_value_has_allocated);
    tcase_add_loop_test(tests, copy_handles_overlap_in_young_and_old_arrays, 0, 2);
    tcase_add_test(tests, oversized_requests_fail_and_do_not_wrap_round);
    tcase_add_test(tests, closing_an_outer_scope_cleans_up_after_longjmp);
    tcase_add_test(tests, a_handle_follows_its_object_until_it_is_freed);
    tcase_add_test(tests, a_scanner_gives_roots_until_it_is_removed);
    tcase_add_test(tests, heaps_are_independent);
}
