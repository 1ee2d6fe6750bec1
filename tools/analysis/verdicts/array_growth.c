#include "tools/analysis/verdicts/array_growth.h"

#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>

/* Each size class is sqrt(2) times the last, so the successive blocks of an array that grows by
 * half or more never share one. */
enum { LEAST_WORDS = OUTGROWN_LEAST_WORDS, SIZES = 64, MOST_SIZES_APART = 5 };

#define LEAST_RATIO 1.2
/* The next move is overdue after this many times the wait that a steady pace would give. */
#define OVERDUE_FACTOR 1.5
/* The part of the run that the array must have been growing for. */
#define LEAST_SPAN 0.45

struct dead_arrays {
    struct array_block by_size[SIZES];
};

static int size_of(uint64_t words)
{
    return (int)fmin(2 * log2((double)words / LEAST_WORDS), SIZES - 1);
}

void dead_arrays_add(struct dead_arrays **replaced, const struct array_block *dead)
{
    if (dead->words < LEAST_WORDS)
        return;
    if (!*replaced)
        *replaced = must_alloc(1, sizeof **replaced);
    struct array_block *kept = &(*replaced)->by_size[size_of(dead->words)];
    if (dead->end_us - dead->born_us > kept->end_us - kept->born_us)
        *kept = *dead;
}

static bool was_replaced_by(const struct array_block *older, const struct array_block *newer,
                            bool collected)
{
    if (older->words == 0 || older->born_us >= newer->born_us ||
        (double)newer->words < LEAST_RATIO * (double)older->words)
        return false;
    double slack_us = (double)(newer->born_us - older->born_us) / 4;
    double overlap_us = (double)older->end_us - (double)newer->born_us;
    return overlap_us >= -slack_us && (collected || overlap_us <= slack_us);
}

static const struct array_block *find_predecessor(const struct dead_arrays *const places[2],
                                                  const struct array_block *newer, bool collected)
{
    int size = size_of(newer->words);
    for (int below = size; below >= 0 && below >= size - MOST_SIZES_APART; below--)
        for (int i = 0; i < 2; i++)
            if (places[i] && was_replaced_by(&places[i]->by_size[below], newer, collected))
                return &places[i]->by_size[below];
    return NULL;
}

bool array_is_growing(const struct dead_arrays *one, const struct dead_arrays *other,
                      const struct array_block *last, bool collected, struct array_growth *growth)
{
    if (last->words < LEAST_WORDS || last->born_us < last->end_us / 4)
        return false;
    const struct dead_arrays *const places[] = {one, other};
    const struct array_block *previous = find_predecessor(places, last, collected);
    const struct array_block *first =
        previous ? find_predecessor(places, previous, collected) : NULL;
    if (!first)
        return false;

    /* At a steady pace each wait is `ratio` times the one before. */
    double ratio = (double)last->words / (double)previous->words;
    double earlier_ratio = (double)previous->words / (double)first->words;
    double wait_us = (double)(last->born_us - previous->born_us);
    double earlier_us = (double)(previous->born_us - first->born_us);
    double due_us = ratio * fmax(wait_us, (wait_us + earlier_us) * ratio / (1 + ratio));
    double age_us = (double)(last->end_us - last->born_us);
    *growth = (struct array_growth){
        .share = 1 - (double)first->words / (double)last->words,
        .words_per_second = (double)(previous->words - first->words) / wait_us * 1e6,
    };
    bool regular = fabs(log(ratio / earlier_ratio)) < log(1.5) && wait_us >= earlier_us / 3 &&
                   wait_us <= 4 * ratio * earlier_us;
    return regular && age_us <= OVERDUE_FACTOR * due_us &&
           wait_us * ratio / (ratio - 1) + age_us >= LEAST_SPAN * (double)last->end_us;
}
