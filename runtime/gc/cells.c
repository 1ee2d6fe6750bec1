#include "runtime/gc/cells.h"

word *cells_next(word *from, word *end, unsigned bitmap)
{
    if (from >= end)
        return end;
    const uint64_t *at = cell_bitmap_word(from, bitmap), *last = cell_bitmap_word(end - 1, bitmap);
    word *base = from - cell_index(from) % 64;
    uint64_t bits = *at & -cell_bit(from);
    for (; !bits && at < last; base += 64)
        bits = *++at;
    return bits && base + __builtin_ctzll(bits) < end ? base + __builtin_ctzll(bits) : end;
}

void cells_each(word *from, word *end, unsigned bitmap, void (*visit)(void *object, void *context),
                void *context)
{
    for (; (from = cells_next(from, end, bitmap)) < end; from++)
        visit(from + 1, context);
}

word *cells_around(const word *address, unsigned bitmap)
{
    size_t index = cell_index(address);
    const uint64_t *words = segment_of(address)->bitmaps[bitmap];
    size_t at = index / 64, first = (index - min_size(index, YOUNG_MAX_WORDS)) / 64;
    uint64_t bits = words[at] & ~UINT64_C(0) >> (63 - index % 64);
    while (!bits && at > first)
        bits = words[--at];
    if (!bits)
        return NULL;
    word *cell = segment_of(address)->data + at * 64 + 63 - __builtin_clzll(bits);
    return address < cell + object_words(cell + 1) ? cell : NULL;
}
