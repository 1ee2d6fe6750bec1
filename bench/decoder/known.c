/* Allocates known numbers of bytes at a few sites, and prints them as JSON. At the default rate the
 * sites get from about ten samples to about a thousand. */
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

/* Each use is a site of its own, since it is expanded in a function of its own. */
#define SITE(name, count, bytes)                       \
    static __attribute__((noinline)) size_t name(void) \
    {                                                  \
        size_t total = 0;                              \
        for (size_t i = 0; i < (count); i++) {         \
            block = malloc(bytes);                     \
            free(block);                               \
            total += (bytes);                          \
        }                                              \
        return total;                                  \
    }

SITE(rare, 10000, 80)
SITE(small, 300000, 16)
SITE(large, 40, 2000000)
SITE(mixed, 100000, i % 10000 == 0 ? 1000000 : 8 + 8 * (i % 20))

int main(void)
{
    printf("{\"rare\": %zu, \"small\": %zu, \"large\": %zu, \"mixed\": %zu}\n", rare(), small(),
           large(), mixed());
    return EXIT_SUCCESS;
}
