/* The encoder, and its defence against a program that writes over the pool. */
#include "encoder/encoder.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <stdlib.h>

static struct {
    char bytes[8 << 20];
    size_t written, read;
} trace;

static int store(void *context, const void *packet, size_t bytes)
{
    (void)context;
    if (trace.written + bytes > sizeof trace.bytes)
        return -ENOSPC;
    memcpy(trace.bytes + trace.written, packet, bytes);
    trace.written += bytes;
    return 0;
}

static ptrdiff_t load(void *context, void *buffer, size_t bytes)
{
    (void)context;
    bytes = bytes < trace.written - trace.read ? bytes : trace.written - trace.read;
    memcpy(buffer, trace.bytes + trace.read, bytes);
    trace.read += bytes;
    return bytes;
}

/* Mostly small numbers, so that many get past the first checks. It is allocated to its size, so
 * that AddressSanitizer sees a read past its end. */
static struct pool_header *make_nonsense(uint64_t *random, uint64_t ticket)
{
    size_t bytes = sizeof(struct pool_header) + 8 * test_random(random, 60);
    struct pool_header *header = calloc(1, bytes + sizeof(uint64_t));
    uint64_t sparseness = 1 + test_random(random, 8);
    for (size_t i = sizeof(struct message); i < bytes; i++)
        if (test_random(random, sparseness) == 0)
            ((uint8_t *)header)[i] = test_random(random, test_random(random, 8) ? 3 : 256);
    header->ticket = ticket;
    header->bytes = bytes;
    header->kind = test_random(random, MESSAGE_KINDS + 1);
    return header;
}

START_TEST(nonsense_is_refused_or_leaves_a_trace_that_can_be_read)
{
    static struct encoder encoder;
    ck_assert_int_eq(memgc_trace_writer_create(store, NULL, &encoder.writer), 0);
    memgc_encoder_write(&encoder, 0,
                        &(struct memgc_trace_event){.kind = MEMGC_TRACE_INFO,
                                                    .info = {.rate = 1, .word_bits = 64}});
    uint64_t random = test_seed(), refused = 0;
    for (uint64_t ticket = 0; ticket < 30000; ticket++) {
        struct pool_header *message = make_nonsense(&random, ticket);
        memgc_encoder_consume(&encoder, ticket % POOL_LANES, message);
        free(message);
        refused += encoder.error != 0;
        encoder.error = 0;
    }
    ck_assert_uint_gt(refused, 1000);
    ck_assert_uint_gt(encoder.next_block, 10);
    memgc_encoder_write(&encoder, 0, &(struct memgc_trace_event){.kind = MEMGC_TRACE_END});
    ck_assert_int_eq(encoder.error, 0);
    memgc_trace_writer_destroy(encoder.writer);
    memgc_encoder_clear(&encoder);

    struct memgc_trace_reader *reader;
    const struct memgc_trace_event *event;
    ck_assert_int_eq(memgc_trace_reader_create(load, NULL, &reader), 0);
    int result;
    while ((result = memgc_trace_read(reader, &event)) > 0)
        ;
    ck_assert_msg(result == 0, "%s", memgc_trace_reader_problem(reader));
    memgc_trace_reader_destroy(reader);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, nonsense_is_refused_or_leaves_a_trace_that_can_be_read);
}
