#include "tools/analysis/peak.h"

#include <math.h>

/* A block is small while a half expects fewer samples in it than this. */
static const double SMALL_SAMPLES = 0.125;

struct peak_scale peak_scale_of(const struct memgc_trace_info *info)
{
    struct peak_scale scale = {.seed = hash_word(info->start_us),
                               .rate = info->rate,
                               .word_bytes = (double)info->word_bits / 8,
                               .half_word_bytes = info->word_bits / 16};
    if (info->rate > 0 && info->rate < 1) {
        scale.sample_bytes = scale.word_bytes / info->rate;
        scale.grain_bytes = 2 * scale.sample_bytes * (1 - info->rate);
    }
    if (scale.sample_bytes > 0 && scale.sample_bytes < UINT32_MAX) {
        scale.small_words = (uint64_t)fmin(2 * SMALL_SAMPLES / info->rate, UINT32_MAX);
        scale.small_evidence = (uint64_t)rint(2 * scale.sample_bytes);
    }
    return scale;
}

/* Gives each sample to a half by one random bit. Past 64 both halves are sure to see the block, so
 * the rest are shared evenly. */
static uint64_t first_half(uint64_t random_bits, uint64_t samples)
{
    if (samples < 64)
        return (uint64_t)__builtin_popcountll(random_bits & ((UINT64_C(1) << samples) - 1));
    return (uint64_t)__builtin_popcountll(random_bits) + (samples - 64) / 2;
}

/* A block's size over the chance that a half sees it. For a large block that is its true size,
 * which is a steadier guide than the number of its samples. */
static double evident_words(double words, double rate)
{
    double expected = words * rate / 2;
    return expected < SMALL_SAMPLES ? 2 / rate + words / 2 : words / -expm1(-expected);
}

struct peak_part peak_part_of_any(const struct peak_scale *scale, uint64_t number, uint64_t words,
                                  uint64_t samples)
{
    struct peak_part part = {.grain_bytes = scale->grain_bytes};
    if (scale->rate >= 1) {
        part.samples[0] = samples;
        part.bytes[0] = part.evidence[0] = part.evidence[1] = (double)samples * scale->word_bytes;
    } else if (scale->rate > 0) {
        part.samples[0] = first_half(peak_random_bits(scale, number), samples);
        part.samples[1] = samples - part.samples[0];
        double size = evident_words((double)(words > samples ? words : samples), scale->rate);
        double evidence = rint(size * scale->word_bytes);
        for (int half = 0; half < PEAK_HALVES; half++) {
            part.bytes[half] = (double)part.samples[half] * scale->sample_bytes;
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
            (!half->past_maximum && half->bytes > half->peak_bytes)) {
            half->highest_evidence = fmax(half->highest_evidence, half->evidence);
            half->peak_bytes = half->bytes;
            half->past_maximum = false;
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
        half->past_maximum |= fall * fall > half->highest_evidence * part->grain_bytes;
    }
}
