/* heap SCENARIO: uses the heap in a way whose true figures are known. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "tests/malloc/support.h"

static void *volatile kept;

SITE void *grows(void)
{
    void *block = NULL;
    for (size_t bytes = 8; bytes <= 1 << 20; bytes *= 2)
        block = used(bytes % 3 == 1 ? realloc(block, bytes) : reallocarray(block, bytes / 8, 8));
    return block;
}

SITE void *survives_failure(void)
{
    return used(malloc(800));
}

SITE void fails(void *block)
{
    errno = 0;
    REQUIRE(!used(malloc(opaque(SIZE_MAX))));
    printf("errno %d\n", errno);
    REQUIRE(!used(calloc(opaque(SIZE_MAX / 2 + 2), 16)));
    REQUIRE(!used(realloc(used(block), opaque(SIZE_MAX / 4))));
    REQUIRE(!used(reallocarray(used(block), opaque(SIZE_MAX / 2 + 1), 2)));
    REQUIRE(posix_memalign(&block, opaque(3), 8) == EINVAL);
}

SITE void odd_sizes(void)
{
    free(used(malloc(opaque(0))));
    free(used(malloc(1)));
    free(used(malloc(9)));
}

static void resizes(void)
{
    free(grows());
    kept = survives_failure();
    fails(kept);
    free(realloc(survives_failure(), opaque(0)));
    free(used(NULL));
    odd_sizes();
}

SITE void by_pvalloc(void)
{
    free(used(pvalloc(1000)));
}

/* 300,000 blocks and 28,771,200 bytes, with the empty ones counted as a word. */
SITE void mixes_sizes(void)
{
    for (int i = 0; i < 300000; i++)
        free(used(malloc(i % 1000 == 0 ? 87912 : opaque(i % 2 * 8))));
}

enum { THREADS = 4, ROUNDS = 5000 };

static void *_Atomic mailboxes[16];

SITE void *hands_over(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *theirs = atomic_exchange(&mailboxes[i % 16], used(malloc(40)));
        free(used(realloc(theirs, 200)));
    }
    return unused;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, hands_over, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    for (int i = 0; i < 16; i++)
        free(mailboxes[i]);
}

/* Leaves about 18 of 20 MB free but held, and then goes on until there is a file `stop`. */
static void fragments(void)
{
    static void *blocks[20000];
    for (int i = 0; i < 20000; i++)
        blocks[i] = memset(malloc(1000), 1, 1000);
    for (int i = 0; i < 20000; i++)
        if (i % 10 != 9)
            free(blocks[i]);
    while (access("stop", F_OK) != 0) {
        free(used(malloc(1 << 16)));
        usleep(2000);
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        {"resizes", resizes}, {"pvalloc", by_pvalloc},  {"mixed", mixes_sizes},
        {"threads", threads}, {"fragments", fragments}, {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
