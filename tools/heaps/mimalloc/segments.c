/* Finds mimalloc's segments by their headers. Each release adds members at the front of those, so
 * the last ones are looked for. */
#include "tools/heaps/mimalloc/mimalloc.h"

#include "tools/support/memory.h"
#include "tools/target/word_cursor.h"

enum {
    SEGMENT_SLICES = 512,
    SEGMENT_ALIGNMENT = SEGMENT_SLICES * MIMALLOC_SLICE_BYTES,
    LEAST_FRONT_BYTES = 128,
    MOST_FRONT_BYTES = 384,
};

struct header_end {
    uint64_t slice_count, header_slices;
    uint32_t is_huge;
    uint64_t record_count, thread;
    uint64_t first_record; /* its first word, which is the header's own size in slices */
};

static bool is_header_end(const struct header_end *end)
{
    /* A secure build keeps the last slice as a guard. */
    return (end->header_slices == 1 || end->header_slices == 2) &&
           end->first_record == end->header_slices && end->is_huge <= 1 &&
           (end->is_huge ? end->slice_count >> 32 == 0 : end->slice_count == SEGMENT_SLICES) &&
           MIN(end->slice_count, SEGMENT_SLICES) - end->record_count <= 1 &&
           end->record_count > end->header_slices;
}

/* Returns where a module's data has the key, or 0. CPython's copy holds objects, and is no malloc.
 */
static uint64_t find_key(const struct process_layout *layout, const struct mimalloc_segments *known,
                         uint64_t key)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].key == key)
            return known->items[i].key_place;
    struct modules *modules = layout->target->modules;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct data_segment *data = &layout->segments[i];
        for (struct word_cursor it = word_cursor_over(data->span);
             word_cursor_next(&it, layout->target);)
            if (it.word == key)
                return module_symbol(&modules->items[data->module - modules->items],
                                     "PyObject_Malloc")
                           ? 0
                           : it.at;
    }
    return 0;
}

/* The count of pages comes before a cookie, which is the address scrambled with the key. From 2.1.8
 * two links follow that. They are aligned as segments are, and the cookie is odd. */
static void add_segment(const struct process_layout *layout, uint64_t start, uint64_t place,
                        const struct header_end *end, struct mimalloc_segments *segments)
{
    struct target *target = layout->target;
    uint64_t cookie = place - WORD_BYTES;
    if (target_word(target, cookie) % SEGMENT_ALIGNMENT == 0)
        cookie -= 2 * WORD_BYTES;
    struct mimalloc_segment segment = {
        .span = {start, start + end->slice_count * MIMALLOC_SLICE_BYTES},
        .records = place + offsetof(struct header_end, first_record),
        .header_slices = end->header_slices,
        .record_count = end->record_count,
        .page_count = target_word(target, cookie - WORD_BYTES),
        .thread = end->thread,
        .key = target_word(target, cookie) ^ start,
    };
    segment.key_place = find_key(layout, segments, segment.key);
    if (segment.key_place)
        APPEND(segments->items, segments->count, segments->capacity, segment);
}

static void look_for_segment(const struct process_layout *layout, uint64_t start,
                             struct mimalloc_segments *segments)
{
    /* A huge block may lie over the header of a segment that was freed. */
    const struct mimalloc_segment *last =
        segments->count ? &segments->items[segments->count - 1] : NULL;
    if (last && last->page_count > 0 && start < last->span.end)
        return;
    for (uint64_t at = start + LEAST_FRONT_BYTES; at < start + MOST_FRONT_BYTES; at += WORD_BYTES) {
        struct header_end end;
        target_peek(layout->target, at, &end, sizeof end);
        if (is_header_end(&end)) {
            add_segment(layout, start, at, &end, segments);
            return;
        }
    }
}

void mimalloc_find_segments(const struct process_layout *layout, struct mimalloc_segments *segments)
{
    struct target *target = layout->target;
    for (const struct region *it = target->regions; it < target->regions + target->region_count;
         it++) {
        struct span rest = {roundup(it->span.start, SEGMENT_ALIGNMENT), it->span.end}, piece;
        if (rest.start < it->span.start)
            continue; /* a core has the kernel's page at the very top of memory */
        while (it->is_anonymous && rest.start < rest.end &&
               target_next_written(target, &rest, &piece))
            for (uint64_t at = roundup(piece.start, SEGMENT_ALIGNMENT); at < piece.end;
                 at += SEGMENT_ALIGNMENT)
                look_for_segment(layout, at, segments);
    }
}
