#include "trace/intake.h"

#include <errno.h>
#include <sys/param.h>

enum { LONGEST_HEADER_BYTES = PACKET_HEADER_BYTES + 2 };

/* Returns 0, also if the input ends first, or its error. It reads nothing of the next packet. */
static int fill(struct intake *intake, size_t bytes)
{
    while (intake->filled < bytes) {
        ptrdiff_t got =
            intake->input(intake->context, intake->bytes + intake->filled, bytes - intake->filled);
        if (got <= 0)
            return (int)got;
        intake->filled += (size_t)got;
    }
    return 0;
}

static struct cursor parse_header(struct intake *intake)
{
    struct cursor in = {.at = intake->bytes, .end = intake->bytes + intake->filled};
    memgc_packet_get_header(&in, &intake->header);
    return in;
}

static int fill_header(struct intake *intake)
{
    int error = fill(intake, PACKET_HEADER_BYTES);
    if (error || intake->filled < PACKET_HEADER_BYTES || !parse_header(intake).overrun)
        return error;
    return fill(intake, LONGEST_HEADER_BYTES);
}

static int check_header(struct intake *intake, fault *problem)
{
    const struct packet_header *header = &intake->header;
    const uint32_t magic = PACKET_MAGIC;
    bool first = intake->offset == 0;
    struct cursor in = parse_header(intake);

    if (memcmp(intake->bytes, &magic, MIN(intake->filled, sizeof magic)) != 0) {
        *problem = first ? "it is not a memtrace or memgc trace" : "no packet begins there";
        return first ? -ENOTSUP : -EBADMSG;
    }
    if (in.overrun)
        return -ENODATA;
    if (header->version < 1 || header->version > FORMAT_LATEST) {
        *problem = first ? "it is in none of memtrace's formats 1 to 3" : "its format is unknown";
        return first ? -ENOTSUP : -EBADMSG;
    }
    if (header->bits % 8 || header->bits / 8 < (size_t)(in.at - intake->bytes) ||
        header->bits / 8 > PACKET_MAX_BYTES) {
        *problem = "its size is not between that of its header and 32 KiB";
        return -EBADMSG;
    }
    intake->events.at = in.at;
    return 0;
}

int memgc_intake_next(struct intake *intake, fault *problem)
{
    if (intake->whole) {
        intake->offset += intake->filled;
        intake->filled = 0;
        intake->whole = false;
    }
    intake->events = (struct cursor){.at = intake->bytes, .end = intake->bytes};

    int error = fill_header(intake);
    if (error || intake->filled == 0)
        return error;
    error = check_header(intake, problem);
    if (!error)
        error = fill(intake, intake->header.bits / 8);
    if (error) {
        intake->events.at = intake->events.end;
        return error;
    }

    intake->whole = intake->filled == intake->header.bits / 8;
    intake->events.end = intake->bytes + intake->filled;
    if (intake->offset == 0)
        intake->checksummed = intake->header.checksum != 0;
    if (intake->checksummed && intake->whole &&
        intake->header.checksum != memgc_packet_checksum(intake->bytes, intake->filled)) {
        *problem = "its checksum is wrong";
        return -EBADMSG;
    }
    return 1;
}
