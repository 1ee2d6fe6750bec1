/* Where an interpreter's frames go among the native ones. */
#include "channel/messages.h"
#include "runtime/producer/interpreter.h"
#include "tests/support/unit.h"

static uintptr_t out[PRODUCER_MAX_DEPTH], stack_pointers[PRODUCER_MAX_DEPTH];
static uintptr_t group[PRODUCER_MAX_DEPTH];

/* The native frames are 1 to 4, and begin at 100 to 400. */
static struct stack_merge begin(void)
{
    for (size_t i = 0; i < 4; i++) {
        out[i] = i + 1;
        stack_pointers[i] = 100 * (i + 1);
    }
    return (struct stack_merge){
        .entries = out, .stack_pointers = stack_pointers, .depth = 4, .group = group};
}

#define ASSERT_MERGED(merge, ...)                                        \
    do {                                                                 \
        const uintptr_t expected[] = {__VA_ARGS__};                      \
        ck_assert_uint_eq((merge).depth * sizeof *out, sizeof expected); \
        ck_assert_mem_eq(out, expected, sizeof expected);                \
    } while (0)

static void merge_one(struct stack_merge *merge, uintptr_t key, uintptr_t anchor)
{
    memgc_merge_key(merge, key);
    memgc_merge_anchor(merge, anchor);
    memgc_merge_finish(merge);
}

START_TEST(a_later_interpreter_goes_inside_outside_or_beside_an_earlier_one)
{
    struct stack_merge merge = begin();
    merge_one(&merge, 7, 250);
    merge_one(&merge, 8, 150);
    merge_one(&merge, 9, 350);
    merge_one(&merge, 10, 260);
    ASSERT_MERGED(merge, PLACE_KEY | 8, PLACE_KEY | 7, PLACE_KEY | 10, PLACE_KEY | 9, 4);
    ck_assert(!merge.cut);
}
END_TEST

START_TEST(keys_without_an_anchor_end_the_stack)
{
    struct stack_merge merge = begin();
    memgc_merge_key(&merge, 7);
    memgc_merge_finish(&merge);
    ASSERT_MERGED(merge, 1, PLACE_KEY | 7);
    ck_assert(merge.cut);
}
END_TEST

START_TEST(a_group_replaces_the_frame_that_holds_its_anchor)
{
    struct stack_merge merge = begin();
    memgc_merge_key(&merge, 7);
    memgc_merge_key(&merge, 8);
    memgc_merge_anchor(&merge, 200);
    memgc_merge_anchor(&merge, 399);
    memgc_merge_finish(&merge);
    ASSERT_MERGED(merge, 1, PLACE_KEY | 7, PLACE_KEY | 8, 3, 4);
    ck_assert(!merge.cut);
}
END_TEST

START_TEST(a_group_beyond_the_native_stack_goes_outermost)
{
    struct stack_merge merge = begin();
    memgc_merge_key(&merge, 7);
    memgc_merge_anchor(&merge, 900);
    memgc_merge_finish(&merge);
    ASSERT_MERGED(merge, 1, 2, 3, 4, PLACE_KEY | 7);
}
END_TEST

START_TEST(a_deep_stack_keeps_its_innermost_frames)
{
    struct stack_merge merge = begin();
    for (uintptr_t key = 0; key < PRODUCER_MAX_DEPTH + 10; key++)
        memgc_merge_key(&merge, key);
    memgc_merge_anchor(&merge, 350);
    memgc_merge_finish(&merge);
    ck_assert(merge.cut);
    ck_assert_uint_eq(merge.depth, PRODUCER_MAX_DEPTH);
    ck_assert_uint_eq(out[1], 2);
    ck_assert_uint_eq(out[PRODUCER_MAX_DEPTH - 1], PLACE_KEY | (PRODUCER_MAX_DEPTH - 3));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_later_interpreter_goes_inside_outside_or_beside_an_earlier_one);
    tcase_add_test(tests, keys_without_an_anchor_end_the_stack);
    tcase_add_test(tests, a_group_replaces_the_frame_that_holds_its_anchor);
    tcase_add_test(tests, a_group_beyond_the_native_stack_goes_outermost);
    tcase_add_test(tests, a_deep_stack_keeps_its_innermost_frames);
}
