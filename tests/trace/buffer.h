/* A trace in memory, for a writer to fill and readers to read. */
#ifndef TESTS_TRACE_BUFFER_H
#define TESTS_TRACE_BUFFER_H

#include <memgc/trace.h>

/* A zeroed struct is an empty one. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t packets;
};

/* Its context is the buffer. */
memgc_trace_output buffer_append;

/* The first `size` bytes of a buffer, and then the end or, if it is `growing`, -EAGAIN. */
struct reading {
    const uint8_t *bytes;
    size_t size;
    size_t position;
    bool growing;
};

/* Its context is the reading. */
memgc_trace_input reading_next;

/* The size of the packet that begins at `packet`, as its header has it. */
size_t packet_size(const uint8_t *packet);
/* Makes the checksum of each whole packet right, so that other checks get to see damage. */
void reseal_packets(uint8_t *bytes, size_t size);

#endif
