/* Packets and event headers, as memgc-trace(5) describes them.
 *
 * The names that cross files in this library have the public prefix only because static libraries
 * cannot hide them.
 */
#ifndef TRACE_PACKET_H
#define TRACE_PACKET_H

#include "trace/bytes.h"

#define PACKET_MAGIC UINT32_C(0xc1fc1fc1)

enum {
    PACKET_MAX_BYTES = 32 * 1024,
    PACKET_HEADER_BYTES = 66, /* format 3 adds two */
    FORMAT_WRITTEN = 2,       /* the latest that every memtrace release since 0.2 reads */
    FORMAT_LATEST = 3,
    NO_CHECK = 0xffff,
    EVENT_TIME_BITS = 25,
    EVENT_TIME_MASK = (1 << EVENT_TIME_BITS) - 1,
};

enum event_code {
    CODE_INFO,
    CODE_LOCATION,
    CODE_ALLOCATION,
    CODE_PROMOTION,
    CODE_DEATH,
    CODE_SHORT = 100, /* plus the words of a small block in the minor heap with one sample */
};

enum { SHORT_MAX_WORDS = 16 };

/* Below this, one sample would stand for more memory than there can be. */
#define LEAST_RATE 1e-18

/* Numbers must fit OCaml's integers. */
#define NUMBER_LIMIT (UINT64_C(1) << 62)

/* One slot of the stack cache as it stood at the packet's start. */
struct cache_check {
    unsigned slot; /* or NO_CHECK */
    unsigned successor;
    uint64_t location_id;
};

struct packet_header {
    uint32_t magic;
    uint32_t bits;     /* the header included */
    uint64_t first_us; /* since the epoch */
    uint64_t last_us;
    uint32_t checksum; /* memtrace leaves 0 here */
    unsigned version;
    uint64_t pid;
    unsigned domain;
    struct cache_check check;
    uint64_t first_block;
    uint64_t next_block;
};

/* Fills in the header of a finished packet, with its own magic, size, version and checksum. */
void memgc_packet_seal(uint8_t *packet, size_t bytes, const struct packet_header *header);
void memgc_packet_get_header(struct cursor *in, struct packet_header *header);
/* Never 0. */
uint32_t memgc_packet_checksum(const uint8_t *packet, size_t bytes);

static inline uint8_t *put_event_header(uint8_t *out, unsigned code, uint64_t epoch_us)
{
    return put_fixed(out, code << EVENT_TIME_BITS | (epoch_us & EVENT_TIME_MASK), 4);
}

static inline unsigned get_event_header(struct cursor *in, const struct packet_header *packet,
                                        uint64_t *epoch_us)
{
    uint64_t header = get_fixed(in, 4);
    *epoch_us = packet->first_us + ((header - packet->first_us) & EVENT_TIME_MASK);
    return (unsigned)(header >> EVENT_TIME_BITS);
}

#endif
