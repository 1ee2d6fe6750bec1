#include "trace/packet.h"

enum { CHECKSUM_OFFSET = 24, CHECKSUM_BYTES = 4, ADLER_MODULUS = 65521 };

/* Adler-32, which needs no table. A packet is too short to overflow these sums. */
struct adler {
    uint64_t low;
    uint64_t high;
};

static void adler_add(struct adler *sums, const uint8_t *bytes, size_t count)
{
    uint64_t low = sums->low;
    uint64_t high = sums->high;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        low += bytes[i];
        high += low;
    }
    *sums = (struct adler){low, high};
}

uint32_t memgc_packet_checksum(const uint8_t *packet, size_t bytes)
{
    const size_t after = CHECKSUM_OFFSET + CHECKSUM_BYTES;
    struct adler sums = {.low = 1};
    adler_add(&sums, packet, CHECKSUM_OFFSET);
    adler_add(&sums, packet + after, bytes - after);
    uint32_t checksum = (uint32_t)(sums.high % ADLER_MODULUS << 16 | sums.low % ADLER_MODULUS);
    return checksum ? checksum : 1;
}

void memgc_packet_seal(uint8_t *packet, size_t bytes, const struct packet_header *header)
{
    uint8_t *out = put_fixed(packet, PACKET_MAGIC, 4);
    out = put_fixed(out, 8 * bytes, 4);
    out = put_fixed(out, header->first_us, 8);
    out = put_fixed(out, header->last_us, 8);
    out = put_fixed(out + CHECKSUM_BYTES, FORMAT_WRITTEN, 2);
    out = put_fixed(out, header->pid, 8);
    out = put_fixed(out, header->check.slot, 2);
    out = put_fixed(out, header->check.successor, 2);
    out = put_fixed(out, header->check.location_id, 8);
    out = put_fixed(out, header->first_block, 8);
    put_fixed(out, header->next_block, 8);
    put_fixed(packet + CHECKSUM_OFFSET, memgc_packet_checksum(packet, bytes), CHECKSUM_BYTES);
}

void memgc_packet_get_header(struct cursor *in, struct packet_header *header)
{
    header->magic = get_fixed(in, 4);
    header->bits = get_fixed(in, 4);
    header->first_us = get_fixed(in, 8);
    header->last_us = get_fixed(in, 8);
    header->checksum = get_fixed(in, CHECKSUM_BYTES);
    header->version = get_fixed(in, 2);
    header->pid = get_fixed(in, 8);
    header->domain = header->version >= 3 ? get_fixed(in, 2) : 0;
    header->check.slot = get_fixed(in, 2);
    header->check.successor = get_fixed(in, 2);
    header->check.location_id = get_fixed(in, 8);
    header->first_block = get_fixed(in, 8);
    header->next_block = get_fixed(in, 8);
}
