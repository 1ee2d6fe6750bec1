#include "tools/analysis/peak.h"

#include "base/hash.h"

#include <math.h>

/* Tosses a coin for each sample. Past 64 both halves are sure to see the block, so the rest are
 * shared evenly. Each trace has coins of its own, or their luck would be the same in every run. */
static uint64_t first_half(uint64_t start_us, uint64_t number, uint64_t samples)
{
    uint64_t coins = hash_number(hash_word(start_us) + ~number);
    if (samples == 1)
        return coins & 1;
    if (samples < 64)
        return (uint64_t)__builtin_popcountll(coins & ((UINT64_C(1) << samples) - 1));
    return (uint64_t)__builtin_popcountll(coins) + (samples - 64) / 2;
}

/* A block's size over the chance that a half sees it. For a large block that is its true size,
 * which is a steadier guide than the number of its samples. */
static double evident_words(double words, double rate)
{
    double expected = words * rate / 2;
    return expected < 0.125 ? 2 / rate + words / 2 : words / -expm1(-expected);
}

struct peak_part peak_part_of(const struct memgc_trace_info *info, uint64_t number, uint64_t words,
                              uint64_t samples)
{
    struct peak_part part = {0};
    double word_bytes = (double)info->word_bits / 8;
    if (info->rate >= 1) {
        part.samples[0] = samples;
        part.bytes[0] = part.evidence[0] = part.evidence[1] = (double)samples * word_bytes;
    } else if (info->rate > 0) {
        part.samples[0] = first_half(info->start_us, number, samples);
        part.samples[1] = samples - part.samples[0];
        double size = evident_words((double)(words > samples ? words : samples), info->rate);
        double evidence = rint(size * word_bytes), sample_bytes = word_bytes / info->rate;
        part.grain_bytes = 2 * sample_bytes * (1 - info->rate);
        for (int half = 0; half < PEAK_HALVES; half++) {
            part.bytes[half] = (double)part.samples[half] * sample_bytes;
            part.evidence[half] = part.samples[!half] > 0 ? evidence : 0;
        }
    }
    return part;
}

/* The evidence cannot tell apart the instants from its highest until it has fallen by a quarter of
 * its own error. Among those the half's own highest is taken, so a heap that grows to the end, or
 * is freed all at once, loses none of its last samples. On a steady heap that adds about a tenth of
 * the error to the estimate. */
unsigned peak_add(struct peak *peak, const struct peak_part *part)
{
    unsigned moved = 0;
    for (int i = 0; i < PEAK_HALVES; i++) {
        struct peak_half *half = &peak->halves[i];
        half->bytes += part->bytes[i];
        half->evidence += part->evidence[i];
        if (half->evidence > half->highest_evidence ||
            (!half->past_summit && half->bytes > half->peak_bytes)) {
            half->highest_evidence = fmax(half->highest_evidence, half->evidence);
            half->peak_bytes = half->bytes;
            half->past_summit = false;
            moved |= 1U << i;
        }
    }
    return moved;
}

void peak_remove(struct peak *peak, const struct peak_part *part)
{
    for (int i = 0; i < PEAK_HALVES; i++) {
        struct peak_half *half = &peak->halves[i];
        half->bytes -= part->bytes[i];
        half->evidence -= part->evidence[i];
        double fall = 4 * (half->highest_evidence - half->evidence);
        half->past_summit |= fall * fall > half->highest_evidence * part->grain_bytes;
    }
}
