/* Reads roots that may no longer be sound, at no risk to the program.
 *
 * When main() has returned, a scanner's context may be a dead stack frame, and calling it could
 * crash or loop. So the scanners and the rooted variables are read in a short-lived copy of the
 * process, which the program cannot see: it sends no SIGCHLD, and wait() does not find it.
 */
#include "runtime/gc/profile/root_paths.h"

#include "base/pages.h"
#include "runtime/gc/mutator.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ROOTS = 4 << 20, TIMEOUT_SECONDS = 2 };

struct root_copy {
    void *value;
    const char *name;
};

struct root_copies {
    const struct values *values;
    size_t count;
    bool complete;
    struct root_copy roots[MAX_ROOTS];
};

static _Noreturn void give_up(int signal)
{
    syscall(SYS_exit_group, signal);
    __builtin_unreachable();
}

static void copy_root(struct memgc_visitor *visitor, reference *slot)
{
    struct root_copies *copies = visitor->context;
    if (copies->count == MAX_ROOTS)
        give_up(0);
    if (values_address(copies->values, *slot)) {
        copies->roots[copies->count] = (struct root_copy){*slot, visitor->name};
        copies->count++;
    }
}

/* Every signal is blocked, so none of the program's handlers can run here. */
static _Noreturn void run_copy(struct memgc_heap *heap, struct root_copies *copies)
{
    static const int endings[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGALRM};
    sigset_t allowed;
    sigemptyset(&allowed);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        sigaction(endings[i], &(struct sigaction){.sa_handler = give_up}, NULL);
        sigaddset(&allowed, endings[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &allowed, NULL);
    close_range(0, ~0U, 0); /* a scanner's failed assertion must not print */
    alarm(TIMEOUT_SECONDS);

    struct memgc_visitor visitor = {.visit = copy_root, .context = copies};
    roots_visit_scanners(heap, &visitor);
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator))
        roots_visit_locals(mutator, &visitor);
    copies->complete = true;
    give_up(0);
}

static void copy_roots(struct memgc_heap *heap, struct root_copies *copies)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    /* Unlike fork(), this runs no handlers and names no signal for the parent. */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0)
        run_copy(heap, copies);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (child > 0 && waitpid(child, NULL, __WCLONE) < 0 && errno == EINTR)
        continue;
}

static bool has_untrusted_roots(const struct memgc_heap *heap)
{
    for (const struct mutator *mutator = mutator_first(heap); mutator;
         mutator = mutator_after(mutator))
        if (mutator->inline_part.roots_top_ != mutator->locals)
            return true;
    return heap->roots.scanners || heap->roots.dormant_scanners;
}

bool untrusted_roots_visit(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    if (!has_untrusted_roots(heap))
        return true;
    struct root_copies *copies = mmap(NULL, sizeof *copies, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, PAGES_OFFSET);
    if (copies == MAP_FAILED)
        return false;
    copies->values = &heap->values;
    copy_roots(heap, copies);
    for (size_t i = 0; i < copies->count; i++) {
        visitor->name = copies->roots[i].name;
        visitor->visit(visitor, &copies->roots[i].value);
    }
    bool complete = copies->complete;
    munmap(copies, sizeof *copies);
    return complete;
}
