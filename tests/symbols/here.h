#ifndef TESTS_SYMBOLS_HERE_H
#define TESTS_SYMBOLS_HERE_H

#include <stdio.h>

extern const char __executable_start[];

/* Prints the offset of its call in a position-independent executable. */
__attribute__((noinline)) static void print_call_site(void)
{
    printf("%tx\n", (const char *)__builtin_return_address(0) - 1 - __executable_start);
}

#endif
