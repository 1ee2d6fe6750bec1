/* The edges of the format: what is too large, out of place, or from a later release. */
#include "base/hash.h"
#include "tests/support/unit.h"
#include "tests/trace/buffer.h"
#include "trace/extra.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const struct memgc_trace_event info = {.info = {.rate = 1, .word_bits = 64, .pid = 7}};
static const struct memgc_trace_event end = {.kind = MEMGC_TRACE_END};

static struct buffer buffer;
static struct reading reading;
static struct memgc_trace_writer *writer;
static struct memgc_trace_reader *reader;

static void set_up(void)
{
    buffer = (struct buffer){0};
    reader = NULL;
    ck_assert_int_eq(memgc_trace_writer_create(buffer_append, &buffer, &writer), 0);
}

static void tear_down(void)
{
    memgc_trace_writer_destroy(writer);
    memgc_trace_reader_destroy(reader);
    free(buffer.bytes);
}

static void put(const struct memgc_trace_event *event)
{
    ck_assert_int_eq(memgc_trace_write(writer, event), 0);
}

static struct memgc_trace_event allocation_at(const struct memgc_trace_location *const *locations,
                                              size_t depth)
{
    return (struct memgc_trace_event){
        .kind = MEMGC_TRACE_ALLOCATION,
        .allocation = {.words = 2,
                       .samples = 1,
                       .has_header = true,
                       .stack = {.locations = locations, .depth = depth}}};
}

static const struct memgc_trace_event *get(enum memgc_trace_kind kind)
{
    const struct memgc_trace_event *event = NULL;
    int status = memgc_trace_read(reader, &event);
    ck_assert_msg(status == 1, "%s", memgc_trace_reader_problem(reader));
    ck_assert_int_eq(event->kind, kind);
    return event;
}

static void start_reading(void)
{
    ck_assert_int_eq(memgc_trace_flush(writer), 0);
    reading = (struct reading){.bytes = buffer.bytes, .size = buffer.size};
    ck_assert_int_eq(memgc_trace_reader_create(reading_next, &reading, &reader), 0);
    get(MEMGC_TRACE_INFO);
}

/* Writes a stack that goes round `distinct` locations, and then its last few again. */
static void write_deep_stack(size_t depth, size_t distinct)
{
    struct memgc_trace_location *locations = calloc(distinct, sizeof *locations);
    const struct memgc_trace_location **stack = calloc(depth, sizeof *stack);
    for (size_t i = 0; i < depth; i++) {
        locations[i % distinct].id = 1 + i % distinct;
        stack[i] = &locations[i % distinct];
    }
    put(&info);
    struct memgc_trace_event event = allocation_at(stack, depth);
    put(&event);
    event = allocation_at(stack + depth - 5, 5);
    put(&event);
    free(stack);
    free(locations);
}

static const struct {
    size_t depth;
    size_t distinct;
    size_t kept;
} deep_stacks[] = {
    {20025, 3, 20025},
    {STACK_CUT_DEPTH, STACK_CUT_DEPTH, STACK_CUT_DEPTH},
    {5000, 5000, STACK_CUT_DEPTH},
    {MEMGC_TRACE_MAX_DEPTH + 1, 2, MEMGC_TRACE_MAX_DEPTH},
};

START_TEST(a_deep_stack_is_whole_or_else_keeps_its_innermost_frames)
{
    size_t depth = deep_stacks[_i].depth;
    size_t distinct = deep_stacks[_i].distinct;
    write_deep_stack(depth, distinct);
    start_reading();

    const size_t kept[] = {deep_stacks[_i].kept, 5};
    for (size_t event = 0; event < 2; event++) {
        const struct memgc_trace_stack *stack = &get(MEMGC_TRACE_ALLOCATION)->allocation.stack;
        ck_assert_uint_eq(stack->depth, kept[event]);
        ck_assert_int_eq(stack->cut, event == 0 && kept[0] < depth);
        size_t wrong = 0;
        for (size_t i = 0; i < stack->depth; i++)
            wrong += stack->locations[i]->id != 1 + (depth - stack->depth + i) % distinct;
        ck_assert_uint_eq(wrong, 0);
    }
}
END_TEST

START_TEST(a_stack_past_the_limit_is_refused_by_name)
{
    write_deep_stack(MEMGC_TRACE_MAX_DEPTH, 1);
    ck_assert_int_eq(memgc_trace_flush(writer), 0);
    /* The last run of the first stack is the only one that is not full. Fill it. */
    uint8_t *at = buffer.bytes + buffer.size - 1;
    while (*at != UINT8_MAX - 1)
        at--;
    *at = UINT8_MAX;
    reseal_packets(buffer.bytes, buffer.size);

    start_reading();
    const struct memgc_trace_event *event;
    ck_assert_int_eq(memgc_trace_read(reader, &event), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(memgc_trace_reader_problem(reader), "limit of 1048576 frames"));
}
END_TEST

START_TEST(long_names_are_cut_between_characters_and_numbers_are_clamped)
{
    enum { FRAMES = 300, CHARACTERS = 3000 };
    static char name[2 * CHARACTERS + 1];
    for (char *out = name; out < name + 2 * CHARACTERS;)
        out = stpcpy(out, "é");
    struct memgc_trace_frame frames[FRAMES];
    for (unsigned i = 0; i < FRAMES; i++)
        frames[i] = (struct memgc_trace_frame){name + 2 * i, name, i, UINT32_MAX, UINT32_MAX};
    struct memgc_trace_label labels[MEMGC_TRACE_MAX_LABELS + 1] = {{"key", name}, {"lost", "too"}};
    const struct memgc_trace_location location = {1, frames, FRAMES, NULL, 0, 0};
    const struct memgc_trace_location *stack = &location;
    struct memgc_trace_event event = allocation_at(&stack, 1);
    event.allocation.type = name;
    event.allocation.labels = labels;
    event.allocation.label_count = MEMGC_TRACE_MAX_LABELS + 1;
    put(&info);
    put(&event);

    start_reading();
    const struct memgc_trace_allocation *read = &get(MEMGC_TRACE_ALLOCATION)->allocation;
    ck_assert_uint_eq(strlen(read->type), MEMGC_TRACE_MAX_TEXT - 1);
    ck_assert_uint_eq(read->label_count, 1);
    ck_assert_uint_eq(strlen(read->labels[0].value), MEMGC_TRACE_MAX_TEXT - sizeof "key" - 1);
    ck_assert_uint_eq(read->stack.locations[0]->frame_count, UINT8_MAX);
    const struct memgc_trace_frame *innermost = &read->stack.locations[0]->frames[UINT8_MAX - 1];
    ck_assert_uint_eq(innermost->line, FRAMES - 1);
    ck_assert_uint_eq(innermost->first_column, 255);
    ck_assert_uint_eq(innermost->last_column, 1023);
    ck_assert(strlen(innermost->function) > 10 && strlen(innermost->function) % 2 == 0);
}
END_TEST

START_TEST(an_address_without_frames_is_named_by_module_and_offset)
{
    const struct memgc_trace_module module = {"/usr/lib/libfoo.so", "abcd"};
    const struct memgc_trace_location location = {.id = 9, .module = &module, .offset = 0x10a0};
    const struct memgc_trace_location *stack = &location;
    struct memgc_trace_event event = allocation_at(&stack, 1);
    put(&info);
    put(&event);

    start_reading();
    const struct memgc_trace_location *read =
        get(MEMGC_TRACE_ALLOCATION)->allocation.stack.locations[0];
    ck_assert_str_eq(read->frames[0].function, "libfoo.so+0x10a0");
    ck_assert_str_eq(read->frames[0].file, module.path);
    ck_assert_str_eq(read->module->build_id, "abcd");
}
END_TEST

START_TEST(events_that_are_malformed_or_out_of_place_are_left_out)
{
    const struct memgc_trace_location no_id = {0};
    const struct memgc_trace_location *stack = &no_id;
    const struct memgc_trace_event bad[] = {
        info,
        allocation_at(&stack, 1),
        {.kind = MEMGC_TRACE_ALLOCATION, .allocation.words = UINT64_MAX},
        {.kind = MEMGC_TRACE_DEATH, .block = 0},
        {.kind = MEMGC_TRACE_PAUSE, .pause.kind = MEMGC_TRACE_PAUSE_MAJOR + 1},
        {.kind = MEMGC_TRACE_TALLY + 1},
    };
    const struct memgc_trace_event no_rate = {.info = {.rate = NAN, .word_bits = 64}};
    ck_assert_int_eq(memgc_trace_write(writer, &end), -EINVAL);
    ck_assert_int_eq(memgc_trace_write(writer, &no_rate), -EINVAL);
    put(&info);
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        ck_assert_int_eq(memgc_trace_write(writer, &bad[i]), -EINVAL);
    put(&end);
    ck_assert_int_eq(memgc_trace_write(writer, &end), -EINVAL);

    start_reading();
    get(MEMGC_TRACE_END);
}
END_TEST

START_TEST(time_that_goes_back_stands_still)
{
    put(&info);
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_WINDOW, .time_us = 50});
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_END, .time_us = 20});
    start_reading();
    get(MEMGC_TRACE_WINDOW);
    ck_assert_uint_eq(get(MEMGC_TRACE_END)->time_us, 50);
}
END_TEST

static int fail_after_info(void *context, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    return ++*(int *)context > 1 ? -ENOSPC : 0;
}

START_TEST(an_output_that_fails_is_never_called_again)
{
    int calls = 0;
    memgc_trace_writer_destroy(writer);
    ck_assert_int_eq(memgc_trace_writer_create(fail_after_info, &calls, &writer), 0);
    put(&info);
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_WINDOW});
    ck_assert_int_eq(memgc_trace_flush(writer), -ENOSPC);
    ck_assert_int_eq(memgc_trace_write(writer, &end), -ENOSPC);
    ck_assert_int_eq(calls, 2);
}
END_TEST

START_TEST(a_record_of_an_unknown_type_is_passed_over)
{
    put(&info);
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_NOTE, .time_us = 1, .note = "first"});
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_NOTE, .time_us = 3, .note = "later"});
    put(&(struct memgc_trace_event){.kind = MEMGC_TRACE_END, .time_us = 7});
    /* Before a record's body come its type, its time and its length. */
    uint8_t *type = (uint8_t *)memmem(buffer.bytes, buffer.size, "later", 5) - 3;
    ck_assert_int_eq(*type, RECORD_NOTE);
    *type = 99;
    reseal_packets(buffer.bytes, buffer.size);

    start_reading();
    ck_assert_str_eq(get(MEMGC_TRACE_NOTE)->note, "first");
    ck_assert_uint_eq(get(MEMGC_TRACE_END)->time_us, 7);
}
END_TEST

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A writer takes texts with one hash for one text. */
START_TEST(texts_that_differ_only_in_length_or_low_bits_have_different_hashes)
{
    enum { LONGEST = 12 };
    static uint64_t hashes[2 << LONGEST];
    size_t count = 0;
    for (size_t length = 0; length <= LONGEST; length++) {
        for (unsigned bits = 0; bits < 1U << length; bits++) {
            uint8_t text[LONGEST] = {0};
            for (size_t i = 0; i < length; i++)
                text[i] = bits >> i & 1;
            hashes[count++] = hash_bytes(text, length);
        }
    }
    qsort(hashes, count, sizeof *hashes, compare_numbers);
    size_t repeats = 0;
    for (size_t i = 1; i < count; i++)
        repeats += hashes[i] == hashes[i - 1];
    ck_assert_uint_eq(repeats, 0);
}
END_TEST

/* Each allocation is from another thread and site than the last, and has the shortest encoding. */
static size_t size_of_busy_trace(bool with_extras)
{
    enum { SITES = 40, THREADS = 4, ALLOCATIONS = 20000 };
    static const char *const types[] = {"pair", "string", "table"};
    static const struct memgc_trace_label labels[THREADS] = {
        {"tenant", "a"}, {"tenant", "b"}, {"tenant", "c"}, {"tenant", "d"}};
    struct memgc_trace_location sites[SITES];
    for (size_t i = 0; i < SITES; i++)
        sites[i] = (struct memgc_trace_location){.id = i + 1};

    uint64_t random = test_seed();
    put(&info);
    for (size_t i = 0; i < ALLOCATIONS; i++) {
        size_t site = test_random(&random, SITES);
        const struct memgc_trace_location *stack = &sites[site];
        struct memgc_trace_event event = allocation_at(&stack, 1);
        if (with_extras) {
            event.allocation.thread = 31000 + i % THREADS;
            event.allocation.type = types[site % 3];
            event.allocation.labels = &labels[i % THREADS];
            event.allocation.label_count = 1;
        }
        memgc_trace_write(writer, &event);
        memgc_trace_write(writer, &(struct memgc_trace_event){MEMGC_TRACE_DEATH, .block = i});
    }
    put(&end);
    return buffer.size;
}

START_TEST(threads_types_and_labels_add_under_a_fifth)
{
    size_t plain = size_of_busy_trace(false);
    tear_down();
    set_up();
    ck_assert_uint_lt(size_of_busy_trace(true), plain + plain / 5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_deep_stack_is_whole_or_else_keeps_its_innermost_frames, 0,
                        sizeof deep_stacks / sizeof deep_stacks[0]);
    tcase_add_test(tests, a_stack_past_the_limit_is_refused_by_name);
    tcase_add_test(tests, long_names_are_cut_between_characters_and_numbers_are_clamped);
    tcase_add_test(tests, an_address_without_frames_is_named_by_module_and_offset);
    tcase_add_test(tests, events_that_are_malformed_or_out_of_place_are_left_out);
    tcase_add_test(tests, time_that_goes_back_stands_still);
    tcase_add_test(tests, an_output_that_fails_is_never_called_again);
    tcase_add_test(tests, a_record_of_an_unknown_type_is_passed_over);
    tcase_add_test(tests, texts_that_differ_only_in_length_or_low_bits_have_different_hashes);
    tcase_add_test(tests, threads_types_and_labels_add_under_a_fifth);
}
