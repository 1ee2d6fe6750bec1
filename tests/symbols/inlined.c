/* Prints the offset of a call that is inlined twice, and then of one in a function of its own. */
#include "tests/symbols/here.h"

__attribute__((always_inline)) static inline void innermost(void)
{
    print_call_site(); /* line of innermost */
}

__attribute__((always_inline)) static inline void middle(void)
{
    innermost(); /* line of middle */
}

__attribute__((noinline)) void exported(void);

void exported(void)
{
    middle(); /* line of exported */
    fflush(stdout);
}

__attribute__((noinline)) static void unexported(void)
{
    print_call_site(); /* line of unexported */
    fflush(NULL);
}

int main(void)
{
    exported();
    unexported();
}
