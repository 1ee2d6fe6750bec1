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
/* The part of a pool's newest block that must have become resident, if its times do not tell. */
#define LEAST_FILLED 0.15
#define MOST_PACE_ERROR 0.3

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

/* Three blocks, each some times the size of the one before. */
struct chain {
    const struct array_block *first, *previous, *last;
    double ratio, earlier_ratio;
    double wait_us, earlier_us, age_us;
};

static bool find_chain(const struct dead_arrays *const places[2], const struct array_block *last,
                       bool collected, struct chain *chain)
{
    const struct array_block *previous =
        last->words >= LEAST_WORDS ? find_predecessor(places, last, collected) : NULL;
    const struct array_block *first =
        previous ? find_predecessor(places, previous, collected) : NULL;
    if (!first)
        return false;
    *chain = (struct chain){
        .first = first,
        .previous = previous,
        .last = last,
        .ratio = (double)last->words / (double)previous->words,
        .earlier_ratio = (double)previous->words / (double)first->words,
        .wait_us = (double)(last->born_us - previous->born_us),
        .earlier_us = (double)(previous->born_us - first->born_us),
        .age_us = (double)(last->end_us - last->born_us),
    };
    return fabs(log(chain->ratio / chain->earlier_ratio)) < log(1.5);
}

/* At a steady pace each wait is `ratio` times the one before. */
static bool keeps_pace(const struct chain *chain)
{
    double ratio = chain->ratio, wait_us = chain->wait_us, earlier_us = chain->earlier_us;
    double due_us = ratio * fmax(wait_us, (wait_us + earlier_us) * ratio / (1 + ratio));
    return chain->last->born_us >= chain->last->end_us / 4 && wait_us >= earlier_us / 3 &&
           wait_us <= 4 * ratio * earlier_us && chain->age_us <= OVERDUE_FACTOR * due_us &&
           wait_us * ratio / (ratio - 1) + chain->age_us >=
               LEAST_SPAN * (double)chain->last->end_us;
}

/* `words` were added in the last wait. No pace since can have overfilled the last block. */
static struct array_growth growth_of(const struct chain *chain, double words, double room_words)
{
    double unevenness = fabs(log(chain->wait_us / (chain->earlier_ratio * chain->earlier_us)));
    return (struct array_growth){
        .share = 1 - (double)chain->first->words / (double)chain->last->words,
        .words_per_second = 1e6 * fmin(words / chain->wait_us, room_words / fmax(chain->age_us, 1)),
        .pace_error = fmin(unevenness / 2, MOST_PACE_ERROR),
    };
}

bool array_is_growing(const struct dead_arrays *one, const struct dead_arrays *other,
                      const struct array_block *last, bool collected, struct array_growth *growth)
{
    struct chain chain;
    if (!find_chain((const struct dead_arrays *const[]){one, other}, last, collected, &chain) ||
        !keeps_pace(&chain))
        return false;
    *growth = growth_of(&chain, (double)(chain.previous->words - chain.first->words),
                        (double)(last->words - chain.previous->words));
    return true;
}

bool pool_is_growing(const struct dead_arrays *kept, double filled_words,
                     struct array_block blocks[static POOL_BLOCKS], struct array_growth *growth)
{
    if (!kept)
        return false;
    const struct array_block *last = &kept->by_size[SIZES - 1];
    while (last > kept->by_size && last->words == 0)
        last--;
    struct chain chain;
    if (!find_chain((const struct dead_arrays *const[]){kept, NULL}, last, true, &chain) ||
        (!keeps_pace(&chain) && filled_words < LEAST_FILLED * (double)last->words))
        return false;
    blocks[0] = *last;
    blocks[1] = *chain.previous;
    blocks[2] = *chain.first;
    *growth = growth_of(&chain, (double)chain.previous->words, (double)last->words);
    return true;
}
