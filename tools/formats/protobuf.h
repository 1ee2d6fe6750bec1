/* As much of the protocol buffers wire format as pprof needs: varints and byte strings. */
#ifndef TOOLS_FORMATS_PROTOBUF_H
#define TOOLS_FORMATS_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

/* A message, or the items of a packed field. Zeroed, it is empty; free() its bytes. */
struct protobuf {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* An item of a packed field. */
void protobuf_varint(struct protobuf *items, uint64_t value);

/* Writes nothing for 0, which is what a reader assumes. */
void protobuf_number(struct protobuf *message, unsigned field, uint64_t value);
void protobuf_string(struct protobuf *message, unsigned field, const char *utf8);
/* Moves `inner` into a field, and leaves it empty for the next use. */
void protobuf_nest(struct protobuf *message, unsigned field, struct protobuf *inner);

#endif
