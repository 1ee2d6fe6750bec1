/* For each line that it reads, prints how many instructions a malloc() and a free() take, on
 * average and with their share of the sampling. It counts them by the processor's trap flag, since
 * a program under valgrind cannot be attached to. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <x86intrin.h>

enum { PAIRS = 100, BYTES = 64, TRAP_FLAG = 0x100 };

static volatile unsigned long steps;

static void count_step(int number)
{
    (void)number;
    steps++;
}

static void churn(int pairs)
{
    for (int i = 0; i < pairs; i++) {
        void *volatile block = malloc(BYTES);
        free(block);
    }
}

int main(void)
{
    signal(SIGTRAP, count_step);
    for (int letter; (letter = getchar()) != EOF;) {
        if (letter != '\n')
            continue;
        churn(1000 * PAIRS);
        steps = 0;
        __writeeflags(__readeflags() | TRAP_FLAG);
        churn(PAIRS);
        __writeeflags(__readeflags() & ~TRAP_FLAG);
        printf("%.3f\n", (double)steps / PAIRS);
        fflush(stdout);
    }
    return 0;
}
