/* jemalloc's metadata, and the page map. Its root is in a module's data, and has a leaf for each
 * GiB. A leaf has an entry for each page. */
#include "tools/heaps/jemalloc/jemalloc.h"

#include "tools/support/memory.h"
#include "tools/target/word_cursor.h"

#include <stdlib.h>

enum {
    METADATA_ALIGNMENT = 2 << 20,
    TABLE_ENTRIES = 1 << 18, /* of the root, and of a leaf */
    TABLE_BYTES = TABLE_ENTRIES * WORD_BYTES,
    LEAF_REACH_BITS = 30,

    /* An entry has a size class, the address of a record, and flags in the bits left over. */
    ENTRY_CLASS_SHIFT = 48,
    ENTRY_IS_SLAB = 1,
    RECORD_ALIGNMENT = 64,
};

/* The header of a mapping has its size, a link, and a record of the part that is still unused. */
static uint64_t metadata_bytes(struct target *target, uint64_t start)
{
    struct {
        uint64_t bytes, next, bits, unused_start, unused_bytes;
    } header;
    target_read(target, start, &header, sizeof header);
    bool is_header = header.bytes % METADATA_ALIGNMENT == 0 && header.unused_bytes < header.bytes &&
                     header.unused_start > start &&
                     header.unused_start + header.unused_bytes == start + header.bytes &&
                     start + header.bytes > start &&
                     target_covers(target, (struct span){start, start + header.bytes});
    return is_header ? header.bytes : 0;
}

static void find_metadata(struct jemalloc_heap *jemalloc)
{
    struct target *target = jemalloc->layout->target;
    uint64_t end = 0;
    for (const struct region *it = target->regions; it < target->regions + target->region_count;
         it++) {
        for (struct span rest = it->span, piece;
             it->is_anonymous && target_next_written(target, &rest, &piece);) {
            for (uint64_t at = roundup(piece.start, METADATA_ALIGNMENT); at < piece.end;
                 at += METADATA_ALIGNMENT) {
                uint64_t bytes = at < end ? 0 : metadata_bytes(target, at);
                if (bytes > 0)
                    spans_add(&jemalloc->metadata, (struct span){at, end = at + bytes});
            }
        }
    }
}

static uint64_t record_of(uint64_t entry)
{
    return entry & ((UINT64_C(1) << ENTRY_CLASS_SHIFT) - RECORD_ALIGNMENT);
}

/* A leaf soon leads to a record that names the entry's own page. That tells which GiB it is for. */
static bool is_leaf(const struct jemalloc_heap *jemalloc, uint64_t leaf, uint64_t *number)
{
    enum { MOST_TRIES = 64 };
    struct target *target = jemalloc->layout->target;
    if (leaf % RECORD_ALIGNMENT != 0 || !jemalloc_is_metadata(jemalloc, leaf) ||
        !jemalloc_is_metadata(jemalloc, leaf + TABLE_BYTES - 1))
        return false;
    struct word_cursor entry = word_cursor_over((struct span){leaf, leaf + TABLE_BYTES});
    for (unsigned tries = 0; tries < MOST_TRIES && word_cursor_next(&entry, target);) {
        uint64_t record = record_of(entry.word);
        if (record == 0)
            continue;
        if (!jemalloc_is_metadata(jemalloc, record))
            return false;
        uint64_t address = target_word(target, record + offsetof(struct jemalloc_record, address));
        *number = address >> LEAF_REACH_BITS;
        if (address != 0 && *number < TABLE_ENTRIES &&
            address / TARGET_PAGE_BYTES % TABLE_ENTRIES == (entry.at - leaf) / WORD_BYTES)
            return true;
        tries++;
    }
    return false;
}

static void find_maps(struct jemalloc_heap *jemalloc, struct span data)
{
    struct word_cursor it = word_cursor_over(data);
    for (uint64_t number, end = data.start; word_cursor_next(&it, jemalloc->layout->target);) {
        if (it.at < end || !is_leaf(jemalloc, it.word, &number))
            continue;
        uint64_t root = it.at - number * WORD_BYTES;
        if (span_holds((struct span){end, data.end - TABLE_BYTES + 1}, root)) {
            APPEND(jemalloc->maps, jemalloc->map_count, jemalloc->map_capacity, root);
            end = root + TABLE_BYTES;
        }
    }
}

bool jemalloc_find(struct jemalloc_heap *jemalloc)
{
    const struct process_layout *layout = jemalloc->layout;
    for (size_t i = 0; i < layout->segment_count; i++) {
        struct span data = layout->segments[i].span;
        if (data.end - data.start < TABLE_BYTES)
            continue;
        if (jemalloc->metadata.count == 0)
            find_metadata(jemalloc);
        if (jemalloc->metadata.count == 0)
            break;
        find_maps(jemalloc, data);
    }
    return jemalloc->map_count > 0;
}

void jemalloc_free(struct jemalloc_heap *jemalloc)
{
    spans_free(&jemalloc->metadata);
    spans_free(&jemalloc->leaves);
    free(jemalloc->maps);
}

static uint64_t entry_of(struct target *target, uint64_t map, uint64_t address)
{
    uint64_t leaf =
        target_word(target, map + (address >> LEAF_REACH_BITS) % TABLE_ENTRIES * WORD_BYTES);
    return target_word(target, leaf + address / TARGET_PAGE_BYTES % TABLE_ENTRIES * WORD_BYTES);
}

/* Adds nothing for a page that is not the first of its extent. */
static void add_extent(struct target *target, uint64_t map, uint64_t page, uint64_t entry,
                       struct jemalloc_extents *extents)
{
    const uint64_t page_mask = -(uint64_t)TARGET_PAGE_BYTES;
    struct jemalloc_extent extent = {.size_class = entry >> ENTRY_CLASS_SHIFT,
                                     .is_slab = entry & ENTRY_IS_SLAB};
    target_peek(target, record_of(entry), &extent.record, sizeof extent.record);
    if ((extent.record.address & page_mask) != page)
        return;
    extent.span = (struct span){page, page + (extent.record.bytes & page_mask)};
    extent.has_last_page =
        extent.span.end > page &&
        record_of(entry_of(target, map, extent.span.end - 1)) == record_of(entry);
    APPEND(extents->items, extents->count, extents->capacity, extent);
}

void jemalloc_list_extents(struct jemalloc_heap *jemalloc, uint64_t map,
                           struct jemalloc_extents *extents)
{
    struct target *target = jemalloc->layout->target;
    for (struct word_cursor root = word_cursor_over((struct span){map, map + TABLE_BYTES});
         word_cursor_next(&root, target);) {
        struct span leaf = {root.word, root.word + TABLE_BYTES};
        if (!jemalloc_is_metadata(jemalloc, leaf.start))
            continue;
        spans_add(&jemalloc->leaves, leaf);
        uint64_t first_page = (root.at - map) / WORD_BYTES << LEAF_REACH_BITS;
        for (struct word_cursor entry = word_cursor_over(leaf); word_cursor_next(&entry, target);)
            if (record_of(entry.word) != 0)
                add_extent(target, map,
                           first_page + (entry.at - leaf.start) / WORD_BYTES * TARGET_PAGE_BYTES,
                           entry.word, extents);
    }
}
