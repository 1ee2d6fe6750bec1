/* Two threads take turns 50,000 times, each waiting for the other inside its allocation callback,
 * while the other's collections move the block that the callback is about. */
#include <memgc.h>
#include <memgc/profile.h>

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HAND_OFFS = 50000 };

struct player {
    size_t parity; /* of the lengths that it allocates */
    int inbox[2];
    long callbacks;
};

static const struct memgc_type array_type = MEMGC_ARRAY("array", MEMGC_REFS);

static struct memgc_heap *heap;
static struct player players[2] = {{.parity = 0}, {.parity = 1}};
static _Thread_local struct player *me;
static pthread_barrier_t gate;

static void require(bool condition, const char *what)
{
    if (!condition)
        errx(EXIT_FAILURE, "%s", what);
}

static bool hand_off(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                     void **data, void *context)
{
    (void)data, (void)context;
    require(allocation->words % 2 == me->parity, "a callback ran on the wrong thread");
    me->callbacks++;
    char token = 0;
    memgc_blocking_begin(mutator);
    require(write(players[!me->parity].inbox[1], &token, 1) == 1, "cannot write");
    require(read(me->inbox[0], &token, 1) == 1, "cannot read");
    memgc_blocking_end(mutator);
    return true;
}

static void wait_at_gate(struct memgc_mutator *mutator)
{
    memgc_blocking_begin(mutator);
    pthread_barrier_wait(&gate);
    memgc_blocking_end(mutator);
}

static void play(struct memgc_mutator *mutator)
{
    unsigned seed = (unsigned)me->parity;
    for (long i = 0; i < HAND_OFFS; i++) {
        size_t length = 2 * (size_t)(1 + rand_r(&seed) % 200) + me->parity;
        void **array = memgc_new_array(mutator, &array_type, length);
        require(memgc_length(array) == length && !array[length - 1], "a new block was lost");
        require(me->callbacks == i + 1, "an allocation had no callback");
    }
}

/* This thread is attached, and blocked, before the profile starts. */
static void *second_player(void *unused)
{
    struct memgc_mutator *mutator;
    me = &players[1];
    require(memgc_attach(heap, &mutator) == 0, memgc_error());
    wait_at_gate(mutator);
    wait_at_gate(mutator);
    play(mutator);
    memgc_detach(mutator);
    return unused;
}

int main(void)
{
    struct memgc_options options = {.size = sizeof options, .nursery_bytes = 256 << 10};
    struct memgc_mutator *mutator;
    pthread_t thread;
    me = &players[0];
    pthread_barrier_init(&gate, NULL, 2);
    if (memgc_heap_create(&options, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    require(pipe(players[0].inbox) == 0 && pipe(players[1].inbox) == 0, "cannot make pipes");
    require(pthread_create(&thread, NULL, second_player, NULL) == 0, "cannot start a thread");

    wait_at_gate(mutator);
    struct memgc_tracker tracker = {.size = sizeof tracker,
                                    .rate = 1,
                                    .max_frames = 10,
                                    .alloc_minor = hand_off,
                                    .alloc_major = hand_off};
    require(memgc_profile_start(mutator, &tracker, NULL) == 0, "cannot start the profile");
    wait_at_gate(mutator);
    play(mutator);

    memgc_blocking_begin(mutator);
    pthread_join(thread, NULL);
    memgc_blocking_end(mutator);
    require(memgc_profile_stop(mutator) == 0, "cannot stop the profile");
    printf("%ld and %ld callbacks\n", players[0].callbacks, players[1].callbacks);
    memgc_heap_destroy(heap);
}
