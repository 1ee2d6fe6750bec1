/* Reads the encodings of .eh_frame. A read past the end gives 0 and leaves the cursor failed. */
#ifndef RUNTIME_UNWIND_CURSOR_H
#define RUNTIME_UNWIND_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct eh_cursor {
    const uint8_t *at, *end;
    bool failed;
};

/* A pointer's encoding is a format, in the low four bits, and what the value is relative to. */
enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sleb128 = 0x09,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_format_mask = 0x0f,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
};

static inline uint64_t cursor_fail(struct eh_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline bool cursor_skip(struct eh_cursor *cursor, uint64_t bytes)
{
    if (bytes > (uint64_t)(cursor->end - cursor->at))
        return cursor_fail(cursor);
    cursor->at += bytes;
    return true;
}

/* Both architectures are little-endian. */
static inline uint64_t cursor_fixed(struct eh_cursor *cursor, unsigned bytes)
{
    uint64_t value = 0;
    if (cursor_skip(cursor, bytes))
        memcpy(&value, cursor->at - bytes, bytes);
    return value;
}

static inline uint64_t cursor_leb(struct eh_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && byte & 0x40 ? value | UINT64_MAX << shift << 7 : value;
    }
    return cursor_fail(cursor);
}

static inline uint64_t cursor_uleb(struct eh_cursor *cursor)
{
    return cursor_leb(cursor, false);
}

/* Signed numbers come in two's complement, so that arithmetic on bad ones wraps around. */
static inline uint64_t cursor_sleb(struct eh_cursor *cursor)
{
    return cursor_leb(cursor, true);
}

static inline uint64_t cursor_number(struct eh_cursor *cursor, uint8_t encoding)
{
    switch (encoding & DW_EH_PE_format_mask) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(cursor, 8);
    case DW_EH_PE_udata4:
        return cursor_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_fixed(cursor, 4);
    case DW_EH_PE_udata2:
        return cursor_fixed(cursor, 2);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_fixed(cursor, 2);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb(cursor);
    default:
        return cursor_fail(cursor);
    }
}

static inline uintptr_t cursor_address(struct eh_cursor *cursor, uint8_t encoding)
{
    uintptr_t here = (uintptr_t)cursor->at;
    switch (encoding & ~DW_EH_PE_format_mask) {
    case DW_EH_PE_absptr:
        return cursor_number(cursor, encoding);
    case DW_EH_PE_pcrel:
        return here + cursor_number(cursor, encoding);
    default:
        return cursor_fail(cursor);
    }
}

/* Passes over the next bytes, and returns a cursor on them. */
static inline struct eh_cursor cursor_block(struct eh_cursor *cursor, uint64_t bytes)
{
    const uint8_t *start = cursor->at;
    cursor_skip(cursor, bytes);
    return (struct eh_cursor){start, cursor->at, cursor->failed};
}

#endif
