#include "tests/trace/buffer.h"

#include "trace/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum { SIZE_OFFSET = 4, CHECKSUM_OFFSET = 24 };

int buffer_append(void *context, const void *packet, size_t bytes)
{
    struct buffer *buffer = context;
    if (bytes > PACKET_MAX_BYTES)
        return -EMSGSIZE;
    uint8_t *grown = realloc(buffer->bytes, buffer->size + bytes);
    if (!grown)
        return -ENOMEM;
    memcpy(grown + buffer->size, packet, bytes);
    *buffer = (struct buffer){grown, buffer->size + bytes, buffer->packets + 1};
    return 0;
}

ptrdiff_t reading_next(void *context, void *buffer, size_t bytes)
{
    struct reading *reading = context;
    bytes = MIN(bytes, reading->size - reading->position);
    if (bytes == 0)
        return reading->growing ? -EAGAIN : 0;
    memcpy(buffer, reading->bytes + reading->position, bytes);
    reading->position += bytes;
    return (ptrdiff_t)bytes;
}

size_t packet_size(const uint8_t *packet)
{
    uint32_t bits;
    memcpy(&bits, packet + SIZE_OFFSET, sizeof bits);
    return bits / 8;
}

void reseal_packets(uint8_t *bytes, size_t size)
{
    while (size >= PACKET_HEADER_BYTES) {
        size_t length = packet_size(bytes);
        if (length < PACKET_HEADER_BYTES || length > MIN(size, PACKET_MAX_BYTES))
            return;
        put_fixed(bytes + CHECKSUM_OFFSET, memgc_packet_checksum(bytes, length), 4);
        bytes += length;
        size -= length;
    }
}
