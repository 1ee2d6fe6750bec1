/* A libFuzzer target. Whatever the reader gives must be safe to look at, must be taken by a writer,
 * and must then be read again without complaint. tests/trace/fuzz.sh builds and runs it. */
#include "tests/trace/buffer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A few bytes can repeat a very deep stack, which would only slow the search. */
enum { MAX_FRAMES = 100000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t depth_of(const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_ALLOCATION)
        return event->allocation.stack.depth;
    return event->kind == MEMGC_TRACE_CPU_SAMPLE ? event->cpu_sample.stack.depth : 0;
}

/* Returns how many events the writer took, if there is one, or else how many there were. */
static size_t read_all(const uint8_t *bytes, size_t size, struct memgc_trace_writer *writer)
{
    struct reading reading = {.bytes = bytes, .size = size};
    struct memgc_trace_reader *reader;
    if (memgc_trace_reader_create(reading_next, &reading, &reader) != 0)
        abort();

    size_t count = 0;
    size_t frames = 0;
    const struct memgc_trace_event *event;
    int status = 0;
    while (frames < MAX_FRAMES && (status = memgc_trace_read(reader, &event)) == 1) {
        int error = writer ? memgc_trace_write(writer, event) : 0;
        if (error && error != -EINVAL)
            abort();
        count += error == 0;
        frames += writer ? depth_of(event) : 0;
    }
    if (status < 0 && strlen(memgc_trace_reader_problem(reader)) == 0)
        abort();
    memgc_trace_reader_destroy(reader);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CHECKSUM_OFFSET = 24 };
    uint8_t *bytes = malloc(size + 1);
    memcpy(bytes, data, size);
    if (size > CHECKSUM_OFFSET && bytes[CHECKSUM_OFFSET])
        reseal_packets(bytes, size);

    struct buffer copy = {0};
    struct memgc_trace_writer *writer;
    if (memgc_trace_writer_create(buffer_append, &copy, &writer) != 0)
        abort();
    size_t written = read_all(bytes, size, writer);
    if (memgc_trace_flush(writer) != 0 || read_all(copy.bytes, copy.size, NULL) != written)
        abort();

    memgc_trace_writer_destroy(writer);
    free(copy.bytes);
    free(bytes);
    return 0;
}
