/* What a flight recorder tells of the large blocks that died before its window. */
#include "tools/recorder/flight/replaced_arrays.h"
#include "tests/support/unit.h"
#include "trace/facts.h"

#include <stdio.h>

static struct replaced_arrays replaced;

static void see(struct memgc_trace_event event)
{
    ck_assert_int_eq(replaced_arrays_survey(&replaced, &event), 0);
}

static void live(uint64_t words, uint64_t born_us, uint64_t died_us)
{
    static uint64_t block;
    see((struct memgc_trace_event){MEMGC_TRACE_ALLOCATION, .time_us = born_us,
                                   .allocation = {.block = block, .words = words}});
    see((struct memgc_trace_event){MEMGC_TRACE_DEATH, .time_us = died_us, .block = block++});
}

static int output(void *context, const void *packet, size_t bytes)
{
    return fwrite(packet, 1, bytes, context) == bytes ? 0 : -1;
}

START_TEST(long_lives_are_told_through_every_copy_however_many_brief_ones_follow)
{
    see((struct memgc_trace_event){
        MEMGC_TRACE_FACT, .fact = {.key = FACT_OUTGROWN, .number = 1000, .text = "1000 2000"}});
    live(2000, 2000, 4000);
    for (uint64_t us = 4000; us < 5000; us += 10)
        live(1000000, us, us + 5);
    live(4000, 5000, 9000);

    char *bytes;
    size_t size;
    FILE *trace = open_memstream(&bytes, &size);
    struct memgc_trace_writer *writer;
    ck_assert_int_eq(memgc_trace_writer_create(output, trace, &writer), 0);
    const struct memgc_trace_event info = {.info = {.rate = 1, .word_bits = 64}};
    ck_assert_int_eq(memgc_trace_write(writer, &info), 0);
    ck_assert_int_eq(replaced_arrays_write(&replaced, 8000, writer), 0);
    ck_assert_int_eq(memgc_trace_flush(writer), 0);
    memgc_trace_writer_destroy(writer);
    fclose(trace);

    ck_assert_ptr_nonnull(memmem(bytes, size, "1000 2000", 9));
    ck_assert_ptr_nonnull(memmem(bytes, size, "2000 4000", 9));
    ck_assert_ptr_null(memmem(bytes, size, "4000 4005", 9));
    ck_assert_ptr_null(memmem(bytes, size, "5000 9000", 9)); /* its death is in the window */
    free(bytes);
    replaced_arrays_clear(&replaced);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, long_lives_are_told_through_every_copy_however_many_brief_ones_follow);
}
