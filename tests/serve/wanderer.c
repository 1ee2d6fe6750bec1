/* For each number on standard input, allocates and frees so many blocks of BLOCK_BYTES. It meets
 * new stacks for as long as it goes on. */
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_BYTES = 800, DEPTH = 24 };

static void *volatile block;
static volatile int lefts, rights;

static void descend(unsigned long turns, int depth);

static __attribute__((noinline)) void left(unsigned long turns, int depth)
{
    descend(turns, depth);
    lefts++;
}

static __attribute__((noinline)) void right(unsigned long turns, int depth)
{
    descend(turns, depth);
    rights++;
}

static void descend(unsigned long turns, int depth)
{
    if (depth == 0) {
        block = malloc(BLOCK_BYTES);
        free(block);
    } else {
        (turns >> (depth - 1) & 1 ? left : right)(turns, depth - 1);
    }
}

/* It does without stdio, which would allocate. */
int main(void)
{
    unsigned long walks = 0, count = 0;
    for (char c; read(STDIN_FILENO, &c, 1) == 1;) {
        if (c != '\n')
            count = 10 * count + (c - '0');
        for (; c == '\n' && count > 0; count--)
            descend(walks++, DEPTH);
    }
    return EXIT_SUCCESS;
}
