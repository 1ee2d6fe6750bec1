#include "runtime/gc/profile/object_bitmap.h"

bool notes_create(struct notes *notes, const struct census *census)
{
    const struct nursery *nursery = &census->heap->nursery;
    const struct stack *segments = &census->segments;
    size_t young_count = (nursery_open_bytes(nursery) + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
    uintptr_t lowest = nursery->start, highest = nursery->start + young_count * SEGMENT_BYTES;
    if (segments->count) {
        lowest = min_size(lowest, segments->items[0]);
        highest = max_size(highest, segments->items[segments->count - 1]);
    }
    *notes = (struct notes){
        .lowest = lowest,
        .slots = (highest - lowest) / SEGMENT_BYTES + 1,
        .word_count = (young_count + segments->count) * NOTE_WORDS_PER_SEGMENT,
    };
    notes->of_slot = os_map(notes->slots * sizeof *notes->of_slot);
    notes->words = os_map_aligned(notes->word_count * sizeof *notes->words);
    if (!notes->of_slot || !notes->words)
        return false;

    for (size_t i = 0; i < young_count + segments->count; i++) {
        uintptr_t start =
            i < young_count ? nursery->start + i * SEGMENT_BYTES : segments->items[i - young_count];
        notes->of_slot[(start - lowest) / SEGMENT_BYTES] =
            notes->words + i * NOTE_WORDS_PER_SEGMENT;
    }
    return true;
}

void notes_free(struct notes *notes)
{
    os_unmap(notes->of_slot, notes->slots * sizeof *notes->of_slot);
    os_unmap(notes->words, notes->word_count * sizeof *notes->words);
}
