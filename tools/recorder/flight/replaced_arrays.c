#include "tools/recorder/flight/replaced_arrays.h"

#include "trace/facts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* A block must have lived for one part in LEAST_LIFE of the time until its death. */
enum { LEAST_LIFE = 64 };

static double size_times_life(const struct replaced_array *block)
{
    return (double)block->words * (double)(block->died_us - block->born_us);
}

static void offer(struct replaced_arrays *replaced, struct replaced_array block)
{
    if (block.died_us - block.born_us < block.died_us / LEAST_LIFE)
        return;
    struct replaced_array *least = replaced->blocks;
    for (int i = 1; i < REPLACED_ARRAYS_KEPT; i++)
        if (size_times_life(&replaced->blocks[i]) < size_times_life(least))
            least = &replaced->blocks[i];
    if (size_times_life(&block) > size_times_life(least))
        *least = block;
}

int replaced_arrays_survey(struct replaced_arrays *replaced, const struct memgc_trace_event *event)
{
    const struct memgc_trace_allocation *born = &event->allocation;
    struct replaced_array block;
    if (event->kind == MEMGC_TRACE_ALLOCATION && born->words >= OUTGROWN_LEAST_WORDS) {
        if (!word_table_put(&replaced->words, born->block, born->words) ||
            !word_table_put(&replaced->born_us, born->block, event->time_us))
            return -ENOMEM;
    } else if (event->kind == MEMGC_TRACE_DEATH) {
        block.words = word_table_take(&replaced->words, event->block);
        if (block.words == 0)
            return 0;
        block.born_us = word_table_take(&replaced->born_us, event->block);
        block.died_us = event->time_us;
        offer(replaced, block);
    } else if (event->kind == MEMGC_TRACE_FACT &&
               fact_read_outgrown(event->fact.key, event->fact.text, &block.born_us,
                                  &block.died_us)) {
        block.words = event->fact.number;
        offer(replaced, block);
    }
    return 0;
}

int replaced_arrays_write(const struct replaced_arrays *replaced, uint64_t window_us,
                          struct memgc_trace_writer *writer)
{
    int error = 0;
    for (int i = 0; i < REPLACED_ARRAYS_KEPT && !error; i++) {
        const struct replaced_array *block = &replaced->blocks[i];
        if (block->words == 0 || block->died_us > window_us)
            continue;
        char text[sizeof "18446744073709551615 18446744073709551615"];
        snprintf(text, sizeof text, "%" PRIu64 " %" PRIu64, block->born_us, block->died_us);
        const struct memgc_trace_event fact = {
            .kind = MEMGC_TRACE_FACT,
            .time_us = window_us,
            .fact = {.key = FACT_OUTGROWN, .number = block->words, .text = text}};
        error = memgc_trace_write(writer, &fact);
    }
    return error;
}

void replaced_arrays_clear(struct replaced_arrays *replaced)
{
    word_table_clear(&replaced->words);
    word_table_clear(&replaced->born_us);
}
