/* Where an interpreter's frames go among the native ones. */
#include "channel/messages.h"
#include "runtime/producer/interpreter.h"
#include "tests/support/unit.h"

static const uintptr_t native[] = {1, 2, 3, 4}, stack_pointers[] = {100, 200, 300, 400};
static uintptr_t out[PRODUCER_MAX_DEPTH];

static struct weave begin(void)
{
    return (struct weave){
        .native = native, .stack_pointers = stack_pointers, .native_depth = 4, .out = out};
}

#define ASSERT_WOVEN(weave, ...)                                         \
    do {                                                                 \
        const uintptr_t expected[] = {__VA_ARGS__};                      \
        ck_assert_uint_eq((weave).depth * sizeof *out, sizeof expected); \
        ck_assert_mem_eq(out, expected, sizeof expected);                \
    } while (0)

START_TEST(a_group_replaces_the_frame_that_holds_its_anchor)
{
    struct weave weave = begin();
    memgc_weave_key(&weave, 7);
    memgc_weave_key(&weave, 8);
    memgc_weave_anchor(&weave, 200);
    memgc_weave_anchor(&weave, 399);
    memgc_weave_finish(&weave);
    ASSERT_WOVEN(weave, 1, PLACE_KEY | 7, PLACE_KEY | 8, 3, 4);
    ck_assert(!weave.cut);
}
END_TEST

START_TEST(a_group_beyond_the_native_stack_goes_outermost)
{
    struct weave weave = begin();
    memgc_weave_key(&weave, 7);
    memgc_weave_anchor(&weave, 900);
    memgc_weave_finish(&weave);
    ASSERT_WOVEN(weave, 1, 2, 3, 4, PLACE_KEY | 7);
}
END_TEST

START_TEST(a_deep_stack_keeps_its_innermost_frames)
{
    struct weave weave = begin();
    for (uintptr_t key = 0; key < PRODUCER_MAX_DEPTH + 10; key++)
        memgc_weave_key(&weave, key);
    memgc_weave_anchor(&weave, 350);
    memgc_weave_finish(&weave);
    ck_assert(weave.cut);
    ck_assert_uint_eq(weave.depth, PRODUCER_MAX_DEPTH);
    ck_assert_uint_eq(out[1], 2);
    ck_assert_uint_eq(out[PRODUCER_MAX_DEPTH - 1], PLACE_KEY | (PRODUCER_MAX_DEPTH - 3));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_group_replaces_the_frame_that_holds_its_anchor);
    tcase_add_test(tests, a_group_beyond_the_native_stack_goes_outermost);
    tcase_add_test(tests, a_deep_stack_keeps_its_innermost_frames);
}
