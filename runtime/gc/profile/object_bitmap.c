#include "runtime/gc/profile/object_bitmap.h"

bool object_bitmap_create(struct object_bitmap *bitmap, const struct census *census)
{
    const struct nursery *nursery = &census->heap->nursery;
    const struct stack *segments = &census->segments;
    size_t young_count = (nursery_open_bytes(nursery) + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
    uintptr_t lowest = nursery->start, highest = nursery->start + young_count * SEGMENT_BYTES;
    if (segments->count) {
        lowest = min_size(lowest, segments->items[0]);
        highest = max_size(highest, segments->items[segments->count - 1]);
    }
    *bitmap = (struct object_bitmap){
        .lowest = lowest,
        .slots = (highest - lowest) / SEGMENT_BYTES + 1,
        .word_count = (young_count + segments->count) * BITMAP_WORDS_PER_SEGMENT,
    };
    bitmap->of_slot = os_map(bitmap->slots * sizeof *bitmap->of_slot);
    bitmap->words = os_map_aligned(bitmap->word_count * sizeof *bitmap->words);
    if (!bitmap->of_slot || !bitmap->words)
        return false;

    for (size_t i = 0; i < young_count + segments->count; i++) {
        uintptr_t start =
            i < young_count ? nursery->start + i * SEGMENT_BYTES : segments->items[i - young_count];
        bitmap->of_slot[(start - lowest) / SEGMENT_BYTES] =
            bitmap->words + i * BITMAP_WORDS_PER_SEGMENT;
    }
    return true;
}

void object_bitmap_free(struct object_bitmap *bitmap)
{
    os_unmap(bitmap->of_slot, bitmap->slots * sizeof *bitmap->of_slot);
    os_unmap(bitmap->words, bitmap->word_count * sizeof *bitmap->words);
}
