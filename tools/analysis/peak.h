/* The peak of a sampled heap, without the bias of a maximum.
 *
 * The count of live samples is highest where sampling error is highest, so on a steady heap its
 * maximum is far above the truth. The samples are therefore split at random into two halves, which
 * are independent of each other. Each half is counted at the instant where the other stood highest,
 * and the two counts add up to the estimate. At rate 1 there is no error, and both instants are the
 * true one.
 */
#ifndef TOOLS_ANALYSIS_PEAK_H
#define TOOLS_ANALYSIS_PEAK_H

#include "base/hash.h"

#include <memgc/trace.h>

enum { PEAK_HALVES = 2 };

/* Each half chooses the instant at which the other is counted, which multiplies the variance by at
 * most this. The worst case is a heap with a few equal maxima. */
#define PEAK_VARIANCE_FACTOR 1.36

/* What one block adds to each half. */
struct peak_part {
    uint64_t samples[PEAK_HALVES];
    double bytes[PEAK_HALVES]; /* that those stand for */
    /* The other half's estimate of the block's size, by which this half's instant is chosen. A
     * whole number, so that sums do not drift. */
    double evidence[PEAK_HALVES];
    double grain_bytes; /* the evidence of one small sample; 0 at rate 1 */
};

/* What the parts of one trace have in common. */
struct peak_scale {
    uint64_t seed; /* each trace has its own, or every run would be split in the same way */
    double rate;
    double word_bytes, sample_bytes, grain_bytes;
    /* Nearly every block has one sample, and is so small that a half seldom sees it. */
    uint64_t small_words;
    uint64_t small_evidence, half_word_bytes;
};

struct peak_scale peak_scale_of(const struct memgc_trace_info *info);

static inline uint64_t peak_random_bits(const struct peak_scale *scale, uint64_t number)
{
    return hash_number(scale->seed + ~number);
}

struct peak_part peak_part_of_any(const struct peak_scale *scale, uint64_t number, uint64_t words,
                                  uint64_t samples);

/* The same block always gets the same part. `words` includes a header. */
static inline struct peak_part peak_part_of(const struct peak_scale *scale, uint64_t number,
                                            uint64_t words, uint64_t samples)
{
    if (samples != 1 || words >= scale->small_words)
        return peak_part_of_any(scale, number, words, samples);
    double evidence = (double)(int64_t)(scale->small_evidence + words * scale->half_word_bytes);
    if (peak_random_bits(scale, number) & 1)
        return (struct peak_part){
            {1, 0}, {scale->sample_bytes, 0}, {0, evidence}, scale->grain_bytes};
    return (struct peak_part){{0, 1}, {0, scale->sample_bytes}, {evidence, 0}, scale->grain_bytes};
}

/* Zeros are an empty heap. Blocks of any rates may be mixed. */
struct peak {
    struct peak_half {
        double bytes, peak_bytes;
        double evidence, highest_evidence;
        bool past_maximum; /* the evidence has clearly fallen since it was highest */
    } halves[PEAK_HALVES];
};

/* Returns a bit for each half that is now to be counted at this instant. */
unsigned peak_add(struct peak *peak, const struct peak_part *part);
void peak_remove(struct peak *peak, const struct peak_part *part);

static inline double peak_bytes(const struct peak *peak)
{
    return peak->halves[0].peak_bytes + peak->halves[1].peak_bytes;
}

#endif
