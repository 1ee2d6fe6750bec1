/* What the programs that these tests record have in common. */
#ifndef TESTS_MALLOC_SUPPORT_H
#define TESTS_MALLOC_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that a report must name. */
#define SITE __attribute__((noinline)) static

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static inline void require(int holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s is false\n", line, text);
    abort();
}

/* Stops the compiler from leaving an allocation out, or making it a tail call. */
static inline void *used(void *block)
{
    static __thread void *volatile last;
    last = block;
    return last;
}

/* Hides a number from the compiler, which warns of impossible sizes. */
static inline size_t opaque(size_t number)
{
    __asm__ volatile("" : "+r"(number));
    return number;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the one that the program's argument names. The list ends with a NULL name. */
static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    REQUIRE(argc == 2);
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    REQUIRE(scenario->name != NULL);
    scenario->run();
    return EXIT_SUCCESS;
}

#endif
