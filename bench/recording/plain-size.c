/* Reads a trace on standard input, and prints how many bytes its allocations, promotions and deaths
 * take in memtrace's encoding: in full packets, and with none of memgc's extra records. */
#include <err.h>
#include <memgc/trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static ptrdiff_t read_input(void *context, void *buffer, size_t bytes)
{
    (void)context;
    return read(STDIN_FILENO, buffer, bytes);
}

static int count_output(void *total, const void *packet, size_t bytes)
{
    (void)packet;
    *(size_t *)total += bytes;
    return 0;
}

int main(void)
{
    size_t total = 0;
    struct memgc_trace_reader *reader;
    struct memgc_trace_writer *writer;
    if (memgc_trace_reader_create(read_input, NULL, &reader) != 0 ||
        memgc_trace_writer_create(count_output, &total, &writer) != 0)
        errx(EXIT_FAILURE, "out of memory");

    const struct memgc_trace_event *event;
    int result;
    while ((result = memgc_trace_read(reader, &event)) > 0) {
        struct memgc_trace_event plain = *event;
        if (plain.kind == MEMGC_TRACE_ALLOCATION) {
            plain.allocation.thread = 0;
            plain.allocation.type = NULL;
            plain.allocation.label_count = 0;
        }
        if (plain.kind <= MEMGC_TRACE_DEATH && memgc_trace_write(writer, &plain) != 0)
            errx(EXIT_FAILURE, "an event was refused");
    }
    if (result < 0)
        errx(EXIT_FAILURE, "%s", memgc_trace_reader_problem(reader));
    memgc_trace_flush(writer);
    printf("%zu\n", total);
    memgc_trace_writer_destroy(writer);
    memgc_trace_reader_destroy(reader);
    return EXIT_SUCCESS;
}
