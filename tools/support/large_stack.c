#include "tools/support/large_stack.h"

#include "tools/support/message.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

/* Linux's default limit, which is what libraries such as libdw are written for. */
enum { STACK_BYTES = 8 << 20 };

/* makecontext() passes no pointers. */
static struct {
    int (*run)(int argc, char **argv);
    int argc;
    char **argv;
    int result;
} call;

static void make_call(void)
{
    call.result = call.run(call.argc, call.argv);
}

static void enlarge_thread_stacks(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

/* A thread would be simpler, but would count against `ulimit -u` and draw signals. */
int stack_run_with_room(int (*run)(int argc, char **argv), int argc, char **argv)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= STACK_BYTES)
        return run(argc, argv);
    enlarge_thread_stacks();
    call.run = run;
    call.argc = argc;
    call.argv = argv;

    static ucontext_t outer, inner;
    getcontext(&inner);
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, getpagesize(), PROT_NONE) != 0)
        cli_fatal("cannot make a stack: %m");
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, make_call, 0);
    swapcontext(&outer, &inner);
    return call.result;
}
