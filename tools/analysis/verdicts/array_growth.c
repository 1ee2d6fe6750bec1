#include "tools/analysis/verdicts/array_growth.h"

#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>

/* A size is half an octave, so the steps of an array that grows by half or more never share one. */
enum { LEAST_WORDS = OUTGROWN_LEAST_WORDS, SIZES = 64, SIZES_IN_A_STEP = 5 };

#define LEAST_RATIO 1.2
/* The next move is overdue after this many times the wait that a steady pace would give. */
#define PATIENCE 1.5
/* The part of the run that the array must have been growing for. */
#define LEAST_SPAN 0.45

struct staircase {
    struct step by_size[SIZES];
};

static int size_of(uint64_t words)
{
    return (int)fmin(2 * log2((double)words / LEAST_WORDS), SIZES - 1);
}

void staircase_add(struct staircase **staircase, const struct step *dead)
{
    if (dead->words < LEAST_WORDS)
        return;
    if (!*staircase)
        *staircase = must_alloc(1, sizeof **staircase);
    struct step *kept = &(*staircase)->by_size[size_of(dead->words)];
    if (dead->end_us - dead->born_us > kept->end_us - kept->born_us)
        *kept = *dead;
}

static bool gave_way(const struct step *lower, const struct step *upper, bool collected)
{
    if (lower->words == 0 || lower->born_us >= upper->born_us ||
        (double)upper->words < LEAST_RATIO * (double)lower->words)
        return false;
    double slack_us = (double)(upper->born_us - lower->born_us) / 4;
    double overlap_us = (double)lower->end_us - (double)upper->born_us;
    return overlap_us >= -slack_us && (collected || overlap_us <= slack_us);
}

static const struct step *step_below(const struct staircase *const places[2],
                                     const struct step *upper, bool collected)
{
    int size = size_of(upper->words);
    for (int below = size; below >= 0 && below >= size - SIZES_IN_A_STEP; below--)
        for (int i = 0; i < 2; i++)
            if (places[i] && gave_way(&places[i]->by_size[below], upper, collected))
                return &places[i]->by_size[below];
    return NULL;
}

bool staircase_climbs(const struct staircase *one, const struct staircase *other,
                      const struct step *top, bool collected, struct climb *climb)
{
    if (top->words < LEAST_WORDS || top->born_us < top->end_us / 4)
        return false;
    const struct staircase *const places[] = {one, other};
    const struct step *middle = step_below(places, top, collected);
    const struct step *bottom = middle ? step_below(places, middle, collected) : NULL;
    if (!bottom)
        return false;

    /* At a steady pace each wait is `ratio` times the one before. */
    double ratio = (double)top->words / (double)middle->words;
    double earlier_ratio = (double)middle->words / (double)bottom->words;
    double wait_us = (double)(top->born_us - middle->born_us);
    double earlier_us = (double)(middle->born_us - bottom->born_us);
    double due_us = ratio * fmax(wait_us, (wait_us + earlier_us) * ratio / (1 + ratio));
    double age_us = (double)(top->end_us - top->born_us);
    *climb = (struct climb){
        .share = 1 - (double)bottom->words / (double)top->words,
        .words_per_second = (double)(middle->words - bottom->words) / wait_us * 1e6,
    };
    bool regular = fabs(log(ratio / earlier_ratio)) < log(1.5) && wait_us >= earlier_us / 3 &&
                   wait_us <= 4 * ratio * earlier_us;
    return regular && age_us <= PATIENCE * due_us &&
           wait_us * ratio / (ratio - 1) + age_us >= LEAST_SPAN * (double)top->end_us;
}
