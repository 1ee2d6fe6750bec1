/* A program that knows nothing of memgc, and leaks.
 *
 *     leaky ROUNDS [--wait]
 *
 * In each round lose() leaks 8,000 bytes, and borrow() allocates, resizes and frees twice as many.
 * With --wait it prints "waiting" and sleeps until SIGUSR1, and at the end does so with "done".
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_BYTES = 8000 };

static void *volatile latest;

static void wait_for_signal(const char *message)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    puts(message);
    fflush(stdout);
    sigwait(&go, &(int){0});
}

__attribute__((noinline)) static void lose(void)
{
    latest = malloc(BLOCK_BYTES);
}

__attribute__((noinline)) static void borrow(void)
{
    latest = malloc(BLOCK_BYTES / 2);
    latest = realloc(latest, BLOCK_BYTES * 3 / 2);
    free(latest);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        wait_for_signal("waiting");
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
        lose();
        borrow();
    }
    if (argc > 2)
        wait_for_signal("done");
    return EXIT_SUCCESS;
}
