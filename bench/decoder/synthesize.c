/* Writes a trace of so many megabytes to standard output.
 *
 * It is shaped like a compiler's: deep stacks of which a few are hot, thousands of sites, and one
 * block in eight promoted. Stacks and live blocks are bounded, so a longer trace has no more of
 * them.
 */
#include "base/hash.h"

#include <memgc/trace.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOCATIONS = 8000, STACKS = 50000, MAX_DEPTH = 96, YOUNG = 2048, OLD = 65536 };

static struct place {
    struct memgc_trace_location location;
    struct memgc_trace_frame frame;
    char function[32];
    char file[32];
} places[LOCATIONS];

static struct stack {
    const struct memgc_trace_location *locations[MAX_DEPTH];
    size_t depth;
} stacks[STACKS];

static struct memgc_trace_writer *writer;
static uint64_t written_bytes;
static uint64_t now_us;

static uint64_t below(uint64_t bound)
{
    static uint64_t counter;
    return hash_number(++counter) % bound;
}

/* Small numbers are far more likely than large ones. */
static uint64_t skewed_below(uint64_t bound)
{
    return below(1 + below(1 + below(bound)));
}

/* Each stack is the one before, with a few returns and calls. */
static void make_stacks(void)
{
    for (unsigned i = 0; i < LOCATIONS; i++) {
        struct place *place = &places[i];
        snprintf(place->function, sizeof place->function, "Module_%u.function_%u", i / 50, i / 3);
        snprintf(place->file, sizeof place->file, "src/module_%u.ml", i / 50);
        place->frame = (struct memgc_trace_frame){place->function, place->file, .line = 1 + i % 50};
        place->location = (struct memgc_trace_location){i + 1, &place->frame, .frame_count = 1};
    }
    stacks[0] = (struct stack){{&places[0].location}, 1};
    for (size_t i = 1; i < STACKS; i++) {
        struct stack *stack = &stacks[i];
        *stack = stacks[i - 1];
        stack->depth -= below(1 + stack->depth / 6);
        for (size_t calls = 1 + below(6); calls > 0 && stack->depth < MAX_DEPTH; calls--)
            stack->locations[stack->depth++] = &places[skewed_below(LOCATIONS)].location;
    }
}

static int output(void *context, const void *packet, size_t bytes)
{
    written_bytes += bytes;
    if (fwrite(packet, 1, bytes, context) != bytes)
        exit(EXIT_FAILURE);
    return 0;
}

static void put(struct memgc_trace_event event)
{
    event.time_us = now_us;
    if (memgc_trace_write(writer, &event) != 0)
        abort();
}

/* Allocates a minor heap's worth of blocks, and collects them. */
static void run_cycle(uint64_t first_block)
{
    static uint64_t old[OLD]; /* each block plus one */
    size_t at = 0;
    for (size_t i = 0; i < YOUNG; i++, now_us += 4) {
        if (i % 16 == 0)
            at = skewed_below(STACKS - 8);
        const struct stack *stack = &stacks[at + below(8)];
        put((struct memgc_trace_event){
            MEMGC_TRACE_ALLOCATION,
            .allocation = {.words = 1 + below(6),
                           .samples = 1,
                           .has_header = true,
                           .stack = {.locations = stack->locations, .depth = stack->depth}}});
    }
    for (uint64_t block = first_block; block < first_block + YOUNG; block++) {
        if (below(8) > 0) {
            put((struct memgc_trace_event){MEMGC_TRACE_DEATH, .block = block});
            continue;
        }
        uint64_t *place = &old[below(OLD)];
        put((struct memgc_trace_event){MEMGC_TRACE_PROMOTION, .block = block});
        if (*place)
            put((struct memgc_trace_event){MEMGC_TRACE_DEATH, .block = *place - 1});
        *place = block + 1;
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || memgc_trace_writer_create(output, stdout, &writer) != 0) {
        fputs("usage: synthesize MEGABYTES\n", stderr);
        return EXIT_FAILURE;
    }
    make_stacks();
    put((struct memgc_trace_event){.info = {.rate = 0.01, .word_bits = 64, .executable = argv[0]}});
    uint64_t wanted_bytes = strtoull(argv[1], NULL, 10) * 1000000;
    for (uint64_t block = 0; written_bytes < wanted_bytes; block += YOUNG)
        run_cycle(block);
    put((struct memgc_trace_event){.kind = MEMGC_TRACE_END});
    memgc_trace_writer_destroy(writer);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
