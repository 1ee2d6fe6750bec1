#include "trace/packet_input.h"

#include <errno.h>
#include <sys/param.h>

enum { LONGEST_HEADER_BYTES = PACKET_HEADER_BYTES + 2 };

/* Returns 0, also if the input ends first, or its error. It reads nothing of the next packet. */
static int fill(struct packet_input *packets, size_t bytes)
{
    while (packets->filled < bytes) {
        ptrdiff_t got = packets->input(packets->context, packets->bytes + packets->filled,
                                       bytes - packets->filled);
        if (got <= 0)
            return (int)got;
        packets->filled += (size_t)got;
    }
    return 0;
}

static struct cursor parse_header(struct packet_input *packets)
{
    struct cursor in = {.at = packets->bytes, .end = packets->bytes + packets->filled};
    memgc_packet_get_header(&in, &packets->header);
    return in;
}

static int fill_header(struct packet_input *packets)
{
    int error = fill(packets, PACKET_HEADER_BYTES);
    if (error || packets->filled < PACKET_HEADER_BYTES || !parse_header(packets).overrun)
        return error;
    return fill(packets, LONGEST_HEADER_BYTES);
}

static int check_header(struct packet_input *packets, fault *problem)
{
    const struct packet_header *header = &packets->header;
    const uint32_t magic = PACKET_MAGIC;
    bool first = packets->offset == 0;
    struct cursor in = parse_header(packets);

    if (memcmp(packets->bytes, &magic, MIN(packets->filled, sizeof magic)) != 0) {
        *problem = first ? "it is not a memtrace or memgc trace" : "no packet begins there";
        return first ? -ENOTSUP : -EBADMSG;
    }
    if (in.overrun)
        return -ENODATA;
    if (header->version < 1 || header->version > FORMAT_LATEST) {
        *problem = first ? "it is in none of memtrace's formats 1 to 3" : "its format is unknown";
        return first ? -ENOTSUP : -EBADMSG;
    }
    if (header->bits % 8 || header->bits / 8 < (size_t)(in.at - packets->bytes) ||
        header->bits / 8 > PACKET_MAX_BYTES) {
        *problem = "its size is not between that of its header and 32 KiB";
        return -EBADMSG;
    }
    packets->events.at = in.at;
    return 0;
}

int memgc_packet_input_next(struct packet_input *packets, fault *problem)
{
    if (packets->whole) {
        packets->offset += packets->filled;
        packets->filled = 0;
        packets->whole = false;
    }
    packets->events = (struct cursor){.at = packets->bytes, .end = packets->bytes};

    int error = fill_header(packets);
    if (error || packets->filled == 0)
        return error;
    error = check_header(packets, problem);
    if (!error)
        error = fill(packets, packets->header.bits / 8);
    if (error) {
        packets->events.at = packets->events.end;
        return error;
    }

    packets->whole = packets->filled == packets->header.bits / 8;
    packets->events.end = packets->bytes + packets->filled;
    if (packets->offset == 0)
        packets->checksummed = packets->header.checksum != 0;
    if (packets->checksummed && packets->whole &&
        packets->header.checksum != memgc_packet_checksum(packets->bytes, packets->filled)) {
        *problem = "its checksum is wrong";
        return -EBADMSG;
    }
    return 1;
}
