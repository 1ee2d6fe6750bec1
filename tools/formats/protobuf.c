#include "tools/formats/protobuf.h"

#include "tools/support/memory.h"

#include <string.h>

enum wire_type { WIRE_VARINT = 0, WIRE_BYTES = 2 };
enum { LONGEST_VARINT_BYTES = 10 };

void protobuf_varint(struct protobuf *items, uint64_t value)
{
    GROW(items->bytes, items->capacity, items->size + LONGEST_VARINT_BYTES);
    for (; value >= 0x80; value >>= 7)
        items->bytes[items->size++] = value | 0x80;
    items->bytes[items->size++] = value;
}

void protobuf_number(struct protobuf *message, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, value);
}

static void put_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(message, field << 3 | WIRE_BYTES);
    protobuf_varint(message, size);
    if (size == 0)
        return;
    GROW(message->bytes, message->capacity, message->size + size);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

void protobuf_string(struct protobuf *message, unsigned field, const char *utf8)
{
    put_bytes(message, field, utf8, strlen(utf8));
}

void protobuf_nest(struct protobuf *message, unsigned field, struct protobuf *inner)
{
    put_bytes(message, field, inner->bytes, inner->size);
    inner->size = 0;
}
