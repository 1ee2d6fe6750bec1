/* Behaviours that would show the copy which a snapshot forks. */
#include "tests/harmless/behaviour.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void look_for_children(void)
{
    static struct rusage first;
    struct rusage usage;
    sigset_t signals;
    if (is_first_step) {
        sigemptyset(&signals);
        sigaddset(&signals, SIGCHLD);
        MUST(sigprocmask(SIG_BLOCK, &signals, NULL));
        MUST(getrusage(RUSAGE_CHILDREN, &first));
    }
    usleep(1000);
    SAW(waitpid(-1, NULL, WNOHANG | __WALL));
    MUST(sigpending(&signals));
    SAW(sigismember(&signals, SIGCHLD));
    MUST(getrusage(RUSAGE_CHILDREN, &usage));
    SAW(usage.ru_maxrss == first.ru_maxrss && usage.ru_nvcsw == first.ru_nvcsw);
}

BEHAVIOUR(childless, ORDINARY)
{
    look_for_children();
}

BEHAVIOUR(adopting_orphans, ORDINARY)
{
    MUST(prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L));
    look_for_children();
}

/* The lock lasts until both the descriptor and the mapping are gone. */
BEHAVIOUR(lock_on_a_mapped_file, ORDINARY)
{
    int file = MUST(open("lock", O_RDWR | O_CREAT, 0600));
    SAW(flock(file, LOCK_EX | LOCK_NB));
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
    usleep(2000);
    SAW(munmap(mapping, 1));
    close(file);
}
