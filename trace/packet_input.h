/* Takes packets from a reader's input, and checks what can be checked of each alone. */
#ifndef TRACE_PACKET_INPUT_H
#define TRACE_PACKET_INPUT_H

#include "trace/fault.h"
#include "trace/packet.h"

#include <memgc/trace.h>

/* Set `input` and `context`, and zero the rest. */
struct packet_input {
    memgc_trace_input *input;
    void *context;

    uint64_t offset; /* of the present packet */
    size_t filled;   /* how much of it has come */
    bool whole;
    bool checksummed; /* the first packet was, so all must be */
    struct packet_header header;
    struct cursor events;
    uint8_t bytes[PACKET_MAX_BYTES];
};

/* Moves on to the next packet, and returns 1. If the input ends inside it, `whole` is false and
 * `events` holds what there is. Otherwise returns what memgc_trace_read() would; with -EBADMSG and
 * -ENOTSUP, *problem says why. */
int memgc_packet_input_next(struct packet_input *packets, fault *problem);

#endif
