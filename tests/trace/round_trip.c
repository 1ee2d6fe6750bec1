/* What is written is read: whole, in pieces, cut short, or damaged. */
#include "tests/support/unit.h"
#include "tests/trace/story.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SHORT_LENGTH = 40, SHORT_VARIETY = 8, SHORT_FLUSH_PERIOD = 9 };

struct outcome {
    size_t events;
    int status;
    char problem[200];
};

/* Reads as far as it can, and checks each event against the story, if there is one. */
static struct outcome read_back(const uint8_t *bytes, size_t size, struct story *story)
{
    struct reading reading = {.bytes = bytes, .size = size};
    struct memgc_trace_reader *reader;
    ck_assert_int_eq(memgc_trace_reader_create(reading_next, &reading, &reader), 0);

    struct outcome outcome = {0};
    const struct memgc_trace_event *event;
    for (; (outcome.status = memgc_trace_read(reader, &event)) == 1; outcome.events++)
        if (story)
            assert_same_event(event, story_next(story));
    ck_assert_int_eq(memgc_trace_read(reader, &event), outcome.status);
    if (outcome.status < 0)
        snprintf(outcome.problem, sizeof outcome.problem, "%s", memgc_trace_reader_problem(reader));

    memgc_trace_reader_destroy(reader);
    if (story)
        story_destroy(story);
    return outcome;
}

static struct buffer write_short_story(void)
{
    return story_write(test_seed(), SHORT_LENGTH, SHORT_VARIETY, SHORT_FLUSH_PERIOD);
}

static struct story *short_story(void)
{
    return story_create(test_seed(), SHORT_LENGTH, SHORT_VARIETY);
}

/* The last has more locations and texts than the caches hold. */
static const struct {
    size_t length;
    size_t variety;
    size_t flush_period;
} shapes[] = {{2, 1, 0}, {3000, 1, 0}, {3000, 30, 1}, {10000, 500, 0}, {30000, 40000, 0}};

START_TEST(random_events_come_back_as_they_were_written)
{
    uint64_t seed = test_seed() + _i;
    struct buffer buffer =
        story_write(seed, shapes[_i].length, shapes[_i].variety, shapes[_i].flush_period);
    struct outcome outcome = read_back(buffer.bytes, buffer.size,
                                       story_create(seed, shapes[_i].length, shapes[_i].variety));
    ck_assert_msg(outcome.status == 0, "%s", outcome.problem);
    ck_assert_uint_eq(outcome.events, shapes[_i].length);
    free(buffer.bytes);
}
END_TEST

START_TEST(copying_from_reader_to_writer_gives_the_same_bytes)
{
    struct buffer original = story_write(test_seed(), 5000, 300, 0);
    struct buffer copy = {0};
    struct reading reading = {.bytes = original.bytes, .size = original.size};
    struct memgc_trace_reader *reader;
    struct memgc_trace_writer *writer;
    ck_assert_int_eq(memgc_trace_reader_create(reading_next, &reading, &reader), 0);
    ck_assert_int_eq(memgc_trace_writer_create(buffer_append, &copy, &writer), 0);
    for (const struct memgc_trace_event *event; memgc_trace_read(reader, &event) == 1;)
        memgc_trace_write(writer, event);

    ck_assert_uint_eq(copy.size, original.size);
    ck_assert(memcmp(copy.bytes, original.bytes, copy.size) == 0);
    memgc_trace_reader_destroy(reader);
    memgc_trace_writer_destroy(writer);
    free(original.bytes);
    free(copy.bytes);
}
END_TEST

START_TEST(a_trace_that_grows_a_byte_at_a_time_is_read_whole)
{
    struct buffer buffer = write_short_story();
    struct story *story = short_story();
    struct reading reading = {.bytes = buffer.bytes, .growing = true};
    struct memgc_trace_reader *reader;
    ck_assert_int_eq(memgc_trace_reader_create(reading_next, &reading, &reader), 0);

    for (; reading.size <= buffer.size; reading.size++) {
        const struct memgc_trace_event *event;
        int status;
        while ((status = memgc_trace_read(reader, &event)) == 1)
            assert_same_event(event, story_next(story));
        ck_assert_int_eq(status, reading.size < buffer.size ? -EAGAIN : 0);
    }
    ck_assert_ptr_null(story_next(story));
    memgc_trace_reader_destroy(reader);
    story_destroy(story);
    free(buffer.bytes);
}
END_TEST

START_TEST(a_trace_cut_at_any_byte_is_read_up_to_the_cut)
{
    struct buffer buffer = write_short_story();
    size_t events = 0;
    size_t steps = 0;
    for (size_t size = 0; size < buffer.size; size++) {
        struct outcome outcome = read_back(buffer.bytes, size, short_story());
        ck_assert_msg(outcome.status == -ENODATA, "at %zu: %s", size, outcome.problem);
        ck_assert_uint_ge(outcome.events, events);
        steps += outcome.events > events;
        events = outcome.events;
    }
    ck_assert_uint_gt(steps, 2 * buffer.packets); /* so parts of packets are read too */
    free(buffer.bytes);
}
END_TEST

START_TEST(a_changed_bit_is_found_and_earlier_packets_are_kept)
{
    struct buffer buffer = write_short_story();
    uint64_t random = test_seed();
    for (size_t start = 0; start < buffer.size; start += packet_size(buffer.bytes + start)) {
        size_t kept = read_back(buffer.bytes, start, NULL).events;
        char place[64];
        snprintf(place, sizeof place, "packet at byte %zu ", start);

        /* The size field is left alone: if that grows, the trace looks cut short. */
        for (size_t at = start + 8; at < start + packet_size(buffer.bytes + start); at++) {
            uint8_t bit = 1 << test_random(&random, 8);
            buffer.bytes[at] ^= bit;
            struct outcome outcome = read_back(buffer.bytes, buffer.size, NULL);
            buffer.bytes[at] ^= bit;
            ck_assert_uint_eq(outcome.events, kept);
            if (start > 0 || outcome.status != -ENOTSUP)
                ck_assert_msg(outcome.status == -EBADMSG && strstr(outcome.problem, place),
                              "at %zu: %s", at, outcome.problem);
        }
    }
    free(buffer.bytes);
}
END_TEST

START_TEST(a_missing_or_repeated_packet_is_damage)
{
    struct buffer buffer = write_short_story();
    size_t second = packet_size(buffer.bytes);
    size_t length = packet_size(buffer.bytes + second);
    uint8_t *changed = malloc(buffer.size + length);

    memcpy(mempcpy(changed, buffer.bytes, second), buffer.bytes + second + length,
           buffer.size - second - length);
    ck_assert_int_eq(read_back(changed, buffer.size - length, short_story()).status, -EBADMSG);

    memcpy(mempcpy(changed, buffer.bytes, second + length), buffer.bytes + second,
           buffer.size - second);
    ck_assert_int_eq(read_back(changed, buffer.size + length, short_story()).status, -EBADMSG);
    free(changed);
    free(buffer.bytes);
}
END_TEST

/* The sanitizers are the judges here. The fuzzer goes further, but needs clang. */
START_TEST(damage_behind_a_good_checksum_ends_in_a_known_status)
{
    struct buffer buffer = write_short_story();
    uint8_t *damaged = malloc(buffer.size);
    uint64_t random = test_seed();
    size_t found = 0;
    for (int round = 0; round < 1000; round++) {
        memcpy(damaged, buffer.bytes, buffer.size);
        for (int i = 0; i < 3; i++)
            damaged[test_random(&random, buffer.size)] = test_random(&random, 256);
        reseal_packets(damaged, buffer.size);
        int status = read_back(damaged, buffer.size, NULL).status;
        ck_assert(status == 0 || status == -EBADMSG || status == -ENODATA || status == -ENOTSUP);
        found += status == -EBADMSG;
    }
    ck_assert_uint_gt(found, 300);
    free(damaged);
    free(buffer.bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_events_come_back_as_they_were_written, 0,
                        sizeof shapes / sizeof shapes[0]);
    tcase_add_test(tests, copying_from_reader_to_writer_gives_the_same_bytes);
    tcase_add_test(tests, a_trace_that_grows_a_byte_at_a_time_is_read_whole);
    tcase_add_test(tests, a_trace_cut_at_any_byte_is_read_up_to_the_cut);
    tcase_add_test(tests, a_changed_bit_is_found_and_earlier_packets_are_kept);
    tcase_add_test(tests, a_missing_or_repeated_packet_is_damage);
    tcase_add_test(tests, damage_behind_a_good_checksum_ends_in_a_known_status);
}
