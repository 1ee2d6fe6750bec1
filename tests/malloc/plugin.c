/* Built twice, with names of the same length, so that both have their code at the same offsets. */
#include "tests/malloc/support.h"

#ifndef NAME
#define NAME in_plugin_a
#endif

/* Too large for the loader's reserve, so that each thread's first use allocates. */
static _Thread_local char scratch[1 << 16];

SITE void NAME(void)
{
    free(used(malloc(800)));
}

void plugin_run(void);

void plugin_run(void)
{
    NAME();
    used(scratch);
}
