/* Numbers and strings in the format's byte order, which is that of every machine memgc runs on. */
#ifndef TRACE_BYTES_H
#define TRACE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

/* A vint is one byte below these, or one of these and then that many bits. */
enum { VINT_16 = 253, VINT_32, VINT_64 };

/* Writing. The caller has made room beforehand. Each returns the end of what it wrote. */

static inline uint8_t *put_fixed(uint8_t *out, uint64_t value, size_t bytes)
{
    return mempcpy(out, &value, bytes);
}

static inline uint8_t *put_vint(uint8_t *out, uint64_t value)
{
    if (value < VINT_16)
        return put_fixed(out, value, 1);
    if (value <= UINT16_MAX)
        return put_fixed(put_fixed(out, VINT_16, 1), value, 2);
    if (value <= INT32_MAX) /* the 32-bit form is signed */
        return put_fixed(put_fixed(out, VINT_32, 1), value, 4);
    return put_fixed(put_fixed(out, VINT_64, 1), value, 8);
}

static inline uint8_t *put_leb128(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)value | 0x80;
    *out++ = (uint8_t)value;
    return out;
}

/* Writes `value` less `base`, in few bytes if they are near, whichever is the greater. */
static inline uint8_t *put_difference(uint8_t *out, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    return put_leb128(out, difference << 1 ^ -(difference >> 63));
}

/* The length of as much of `text`, which may be NULL, as fits in `most` bytes without splitting a
 * UTF-8 character. */
static inline size_t clipped_length(const char *text, size_t most)
{
    size_t length = text ? strnlen(text, most) : 0;
    for (int i = 0; i < 3 && length > 0 && (text[length] & 0xc0) == 0x80; i++)
        length--;
    return length;
}

static inline uint8_t *put_string(uint8_t *out, const char *text, size_t most)
{
    return put_fixed(mempcpy(out, text ? text : "", clipped_length(text, most)), 0, 1);
}

/* Reading. Past the end, each gives zero or "" and sets `overrun`, so a caller checks just once. */

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool overrun;
};

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->at);
}

static inline void cursor_overrun(struct cursor *in)
{
    in->at = in->end;
    in->overrun = true;
}

static inline uint64_t get_fixed(struct cursor *in, size_t bytes)
{
    uint64_t value = 0;
    if (cursor_left(in) < bytes) {
        cursor_overrun(in);
        return 0;
    }
    memcpy(&value, in->at, bytes);
    in->at += bytes;
    return value;
}

static inline uint64_t get_vint(struct cursor *in)
{
    uint64_t first = get_fixed(in, 1);
    if (first < VINT_16)
        return first;
    if (first == VINT_16)
        return get_fixed(in, 2);
    return first == VINT_32 ? (uint64_t)(int32_t)get_fixed(in, 4) : get_fixed(in, 8);
}

static inline uint64_t get_leb128(struct cursor *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = get_fixed(in, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_overrun(in);
    return 0;
}

static inline uint64_t add_difference(uint64_t base, uint64_t coded)
{
    return base + (coded >> 1 ^ -(coded & 1));
}

static inline const char *get_string(struct cursor *in)
{
    const char *text = (const char *)in->at;
    const uint8_t *nul = memchr(in->at, 0, cursor_left(in));
    if (!nul) {
        cursor_overrun(in);
        return "";
    }
    in->at = nul + 1;
    return text;
}

#endif
