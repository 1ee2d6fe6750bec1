#include "runtime/gc/object_bitmap.h"

static void measure(struct segment *segment, void *context)
{
    struct object_bitmap *bitmap = context;
    bitmap->lowest = min_size(bitmap->lowest, (uintptr_t)segment);
    bitmap->highest = max_size(bitmap->highest, (uintptr_t)segment);
    bitmap->word_count += BITMAP_WORDS_PER_SEGMENT;
}

static void give_words(struct segment *segment, void *context)
{
    struct object_bitmap *bitmap = context;
    size_t slot = ((uintptr_t)segment - bitmap->lowest) / SEGMENT_BYTES;
    bitmap->of_slot[slot] = bitmap->words + bitmap->words_given;
    bitmap->words_given += BITMAP_WORDS_PER_SEGMENT;
}

static void each_segment(struct memgc_heap *heap, void (*visit)(struct segment *, void *),
                         void *context)
{
    for (size_t at = 0; at < nursery_open_bytes(&heap->nursery); at += SEGMENT_BYTES)
        visit((struct segment *)(heap->nursery.start + at), context);
    granules_each_segment(&heap->space.granules, visit, context);
}

static size_t slot_bytes(const struct object_bitmap *bitmap)
{
    return ((bitmap->highest - bitmap->lowest) / SEGMENT_BYTES + 1) * sizeof *bitmap->of_slot;
}

bool object_bitmap_create(struct object_bitmap *bitmap, struct memgc_heap *heap)
{
    *bitmap = (struct object_bitmap){.lowest = UINTPTR_MAX};
    each_segment(heap, measure, bitmap);
    bitmap->of_slot = os_map(slot_bytes(bitmap));
    bitmap->words = os_map_aligned(bitmap->word_count * sizeof *bitmap->words);
    if (!bitmap->of_slot || !bitmap->words)
        return false;
    each_segment(heap, give_words, bitmap);
    return true;
}

void object_bitmap_free(struct object_bitmap *bitmap)
{
    os_unmap(bitmap->of_slot, slot_bytes(bitmap));
    os_unmap(bitmap->words, bitmap->word_count * sizeof *bitmap->words);
}
