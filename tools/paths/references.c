#include "tools/paths/references.h"

enum { NEIGHBOURS = 4 }; /* words on each side that may explain a pointer to a block's end */

/* Most words are no pointers, and fail this. */
static inline bool may_point(struct span bounds, uint64_t address)
{
    return address + WORD_BYTES - bounds.start < bounds.end + WORD_BYTES - bounds.start;
}

static void report(struct scan *scan, size_t word, struct reference reference)
{
    reference.offset += scan->offset + word * WORD_BYTES;
    scan->visit(scan->context, &reference);
}

/* A vector or a cursor keeps the end of its block beside its start. */
static bool is_an_end(const struct scan *scan, size_t word, uint64_t address)
{
    struct span block = {address - block_index_entry(scan->blocks, address), address};
    size_t end = MIN(word + NEIGHBOURS + 1, scan->count);
    for (size_t i = word - MIN(word, NEIGHBOURS); i < end; i++)
        if (span_holds(block, scan->words[i]))
            return true;
    return block.start == scan->source.start;
}

/* `before` is the block whose tail the address is in, or NO_BLOCK. */
static void scan_near(struct scan *scan, size_t word, uint64_t address, uint32_t before)
{
    if (before != NO_BLOCK && is_an_end(scan, word, address))
        return;
    if (before != NO_BLOCK && address % WORD_BYTES == 0)
        report(scan, word, (struct reference){.target = before, .kind = REFERENCE_NEAR});
    uint32_t after = block_index_find_start(scan->blocks, (address | (WORD_BYTES - 1)) + 1);
    if (after != NO_BLOCK)
        report(scan, word, (struct reference){.target = after, .kind = REFERENCE_NEAR});
}

/* Returns whether the word points into the heap. */
static inline bool scan_aligned(struct scan *scan, size_t word)
{
    uint64_t value = scan->words[word], address = value & ADDRESS_MASK;
    if (span_holds(scan->source, value))
        return true;
    enum block_part part;
    uint32_t target = block_index_find(scan->blocks, address, &part);
    if (target != NO_BLOCK && part != PART_TAIL) {
        bool is_doubtful = part == PART_LAST_WORD || value != address;
        report(scan, word,
               (struct reference){0, block_index_entry(scan->blocks, address), target,
                                  is_doubtful ? REFERENCE_DOUBTFUL : REFERENCE_PLAIN});
    } else if (scan->is_lenient && value == address) {
        scan_near(scan, word, address, target);
    }
    return target != NO_BLOCK && value == address;
}

/* Only a pointer to the very start of a block counts here, since chance gives many others. */
static inline void scan_unaligned(struct scan *scan, size_t word, struct span bounds)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t low = scan->words[word], high = scan->words[word + 1];
    /* A pointer ends in two zero bytes, and the last of them is in the second word. */
    if ((low | high) == 0 || !((high - ones) & ~high & ones << 7))
        return;
    for (unsigned shift = 8; shift < 64; shift += 8) {
        uint64_t address = low >> shift | high << (64 - shift);
        if (!span_holds(bounds, address) || address % WORD_BYTES != 0)
            continue;
        uint32_t target = block_index_find_start(scan->blocks, address);
        if (target != NO_BLOCK && address != scan->source.start)
            report(scan, word, (struct reference){.offset = shift / 8, .target = target});
    }
}

void scan_words(struct scan *scan, size_t count)
{
    const struct span bounds = scan->blocks->bounds;
    for (size_t i = 0; i < count; i++) {
        if (may_point(bounds, scan->words[i] & ADDRESS_MASK) && scan_aligned(scan, i))
            continue;
        if (scan->is_lenient && i + 1 < scan->count && !may_point(bounds, scan->words[i + 1]))
            scan_unaligned(scan, i, bounds);
    }
}
