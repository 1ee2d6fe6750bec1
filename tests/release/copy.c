/* Copies a trace from standard input to standard output, without the kinds that came later. */
#include "check.h"

#include <memgc/trace.h>
#include <stdio.h>

static ptrdiff_t input(void *stream, void *buffer, size_t bytes)
{
    return (ptrdiff_t)fread(buffer, 1, bytes, stream);
}

static int output(void *stream, const void *packet, size_t bytes)
{
    CHECK(fwrite(packet, 1, bytes, stream) == bytes);
    return 0;
}

int main(void)
{
    struct memgc_trace_reader *reader;
    struct memgc_trace_writer *writer;
    CHECK(memgc_trace_reader_create(input, stdin, &reader) == 0);
    CHECK(memgc_trace_writer_create(output, stdout, &writer) == 0);

    const struct memgc_trace_event blank = {0}, *event;
    struct memgc_trace_event *copy = FENCED(blank);
    int status;
    while ((status = memgc_trace_read(reader, &event)) == 1) {
        *copy = *event;
        CHECK(event->kind > MEMGC_TRACE_END || memgc_trace_write(writer, copy) == 0);
    }
    CHECK(status == 0 && memgc_trace_flush(writer) == 0);
    memgc_trace_writer_destroy(writer);
    memgc_trace_reader_destroy(reader);
    return 0;
}
