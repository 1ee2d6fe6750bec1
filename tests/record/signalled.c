/* Counts SIGRTMIN until SIGRTMIN+1 comes, and exits with the count. Real-time signals never merge,
 * and the lower is taken first. With an argument it first makes a process group of its own. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGRTMIN);
    sigaddset(&both, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &both, NULL);
    if (argc > 1)
        setpgid(0, 0);
    fclose(fopen("ready", "w"));

    int count = 0;
    for (int signal; (signal = sigwaitinfo(&both, NULL)) != SIGRTMIN + 1;)
        count += signal == SIGRTMIN;
    return count;
}
