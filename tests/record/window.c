/* The flight recorder's copy of a trace. */
#include "tools/recorder/flight/window.h"
#include "tests/support/unit.h"
#include "trace/facts.h"

#include <stdio.h>

static int output(void *file, const void *packet, size_t bytes)
{
    return fwrite(packet, 1, bytes, file) == bytes && fflush(file) == 0 ? 0 : -1;
}

static ptrdiff_t input(void *file, void *buffer, size_t bytes)
{
    return (ptrdiff_t)fread(buffer, 1, bytes, file);
}

static void write_trace(FILE *file, const struct memgc_trace_event *events, size_t count)
{
    struct memgc_trace_writer *writer;
    ck_assert_int_eq(memgc_trace_writer_create(output, file, &writer), 0);
    for (size_t i = 0; i < count; i++)
        ck_assert_int_eq(memgc_trace_write(writer, &events[i]), 0);
    ck_assert_int_eq(memgc_trace_flush(writer), 0);
    memgc_trace_writer_destroy(writer);
}

/* Keeps the live blocks, and nothing of the recent past. */
static void copy_trace(FILE *from, FILE *to)
{
    struct memgc_trace_writer *writer;
    ck_assert_int_eq(memgc_trace_writer_create(output, to, &writer), 0);
    uint64_t bytes = ftell(from);
    struct flight_window *window = window_create();
    ck_assert_int_eq(window_advance(window, fileno(from), bytes), 0);
    window_begin_copy(window, &(struct window_choice){.sample_share = 1}, writer);
    ck_assert_int_eq(window_advance(window, fileno(from), bytes), 0);
    window_destroy(window);
    ck_assert_int_eq(memgc_trace_flush(writer), 0);
    memgc_trace_writer_destroy(writer);
}

START_TEST(an_allocator_that_is_not_in_the_table_keeps_the_way_its_blocks_die)
{
    const struct memgc_trace_event events[] = {
        {MEMGC_TRACE_INFO, .info = {.rate = 1, .word_bits = 64}},
        {MEMGC_TRACE_FACT,
         .fact = {.key = FACT_ALLOCATOR, .number = DEATH_COLLECTED, .text = "new"}},
        {MEMGC_TRACE_ALLOCATION, .allocation = {.words = 4, .samples = 4}},
    };
    FILE *trace = tmpfile(), *copy = tmpfile();
    ck_assert(trace && copy);
    write_trace(trace, events, sizeof events / sizeof *events);
    copy_trace(trace, copy);

    rewind(copy);
    struct memgc_trace_reader *reader;
    ck_assert_int_eq(memgc_trace_reader_create(input, copy, &reader), 0);
    const struct memgc_trace_event *event;
    do
        ck_assert_int_gt(memgc_trace_read(reader, &event), 0);
    while (event->kind != MEMGC_TRACE_FACT);
    ck_assert_str_eq(event->fact.key, FACT_ALLOCATOR);
    ck_assert_str_eq(event->fact.text, "new");
    ck_assert_uint_eq(event->fact.number, DEATH_COLLECTED);
    memgc_trace_reader_destroy(reader);
    fclose(trace);
    fclose(copy);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_allocator_that_is_not_in_the_table_keeps_the_way_its_blocks_die);
}
