/* Writes a trace of so many sampled blocks, none of which dies, to standard output. */
#include <memgc/trace.h>
#include <stdio.h>
#include <stdlib.h>

static int output(void *context, const void *packet, size_t bytes)
{
    return fwrite(packet, 1, bytes, context) == bytes ? 0 : -1;
}

int main(int argc, char **argv)
{
    struct memgc_trace_writer *writer;
    if (argc != 2 || memgc_trace_writer_create(output, stdout, &writer) != 0) {
        fputs("usage: hoard BLOCKS\n", stderr);
        return EXIT_FAILURE;
    }
    const struct memgc_trace_frame frame = {"hoard", "hoard.c", .line = 1};
    const struct memgc_trace_location *site =
        &(struct memgc_trace_location){1, &frame, .frame_count = 1};
    struct memgc_trace_event event = {
        .info = {.rate = 0.01, .word_bits = 64, .executable = "hoard"}};
    int error = memgc_trace_write(writer, &event);

    event = (struct memgc_trace_event){MEMGC_TRACE_ALLOCATION,
                                       .allocation = {.words = 4,
                                                      .samples = 1,
                                                      .heap = MEMGC_TRACE_EXTERNAL,
                                                      .stack = {.locations = &site, .depth = 1}}};
    for (uint64_t blocks = strtoull(argv[1], NULL, 10); event.time_us < blocks && !error;
         event.time_us++)
        error = memgc_trace_write(writer, &event);
    event.kind = MEMGC_TRACE_END;
    error = error ? error : memgc_trace_write(writer, &event);
    memgc_trace_writer_destroy(writer);
    return error || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
