/* From addresses to blocks, at each grain. */
#include "tools/heaps/block_index.h"

#include "tests/support/unit.h"

enum { START = 0x10000, BLOCKS = 300 };

/* From one grain to more than two words of marks. */
static uint64_t grains_of(uint32_t number)
{
    return 1 + number * number % 150;
}

START_TEST(every_byte_leads_to_its_block)
{
    struct block_index index = {.grain_bytes = 8u << _i};
    block_index_begin_extent(&index, START, 0);
    for (uint32_t number = 0; number < BLOCKS; number++)
        block_index_append(&index, grains_of(number) * index.grain_bytes, BLOCK_USED);
    block_index_finish(&index);

    uint64_t at = START;
    for (uint32_t number = 0; number < BLOCKS; number++) {
        struct span span = block_index_get(&index, number).span;
        ck_assert_uint_eq(span.start, at);
        ck_assert_uint_eq(span.end, at + grains_of(number) * index.grain_bytes);
        while (at < span.end && block_index_find(&index, at, NULL) == number &&
               block_index_find_start(&index, at) == (at == span.start ? number : NO_BLOCK))
            at++;
        ck_assert_uint_eq(at, span.end);
    }
    ck_assert_uint_eq(block_index_find(&index, START - 1, NULL), NO_BLOCK);
    ck_assert_uint_eq(block_index_find(&index, at, NULL), NO_BLOCK);
    block_index_free(&index);
}
END_TEST

START_TEST(a_last_word_and_a_tail_are_told_from_the_body)
{
    /* A letter for each word of three blocks: body, last word or tail. */
    static const struct {
        unsigned grain_bytes, tail_bytes, sizes[3];
        const char *parts;
    } cases[] = {
        {8, 0, {8, 16, 24}, "bblbbl"},
        {16, 0, {16, 32, 16}, "blbbblbl"},
        {16, 8, {32, 48, 32}, "bbltbbbbltbblt"},
    };
    struct block_index index = {.grain_bytes = cases[_i].grain_bytes};
    block_index_begin_extent(&index, START, cases[_i].tail_bytes);
    for (int i = 0; i < 3; i++)
        block_index_append(&index, cases[_i].sizes[i], BLOCK_USED);
    block_index_finish(&index);

    char parts[16] = "";
    enum block_part part;
    for (size_t i = 0; block_index_find(&index, START + 8 * i, &part) != NO_BLOCK; i++)
        parts[i] = "blt"[part];
    ck_assert_str_eq(parts, cases[_i].parts);
    block_index_free(&index);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_byte_leads_to_its_block, 0, 2);
    tcase_add_loop_test(tests, a_last_word_and_a_tail_are_told_from_the_body, 0, 3);
}
