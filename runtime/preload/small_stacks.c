/* Only a thread that runs coroutines or has a small stack gets an alternate signal stack, since the
 * program's handlers with SA_ONSTACK move there too. The program is told that it has none. */
#include "runtime/preload/small_stacks.h"

#include "base/pages.h"
#include "base/scopes.h"
#include "runtime/loader/exports.h"
#include "runtime/unwind/spare_stack.h"

#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

enum { SMALL_STACK_BYTES = 64 * 1024, SIGNAL_STACK_BYTES = 256 * 1024 };

/* Our thread-local variables come out of each stack, and so do a wrapper's frames. A CPU sample
 * takes a signal frame too, which is 11 KiB with the largest registers. The program cannot count on
 * the size that it asks for, since glibc may give it a larger stack from its cache. */
enum { EXTRA_BYTES = 4 * 1024, EXTRA_BYTES_WITH_SIGNALS = 16 * 1024 };

static atomic_bool expects_signals;
static bool has_key;
static pthread_key_t signal_stack_key; /* for its destructor */

static THREAD_LOCAL void *signal_stack; /* ours, whether or not it is the thread's now */
static THREAD_LOCAL bool is_protected;

/* A library that came late has not seen the stacks being made. */
__attribute__((constructor)) static void doubt_earlier_stacks(void)
{
    if (exports_came_late())
        memgc_stacks_are_unguarded = true;
}

static void note_stack(const stack_t *stack)
{
    if (!memgc_stacks_are_unguarded && memgc_unwind_is_in_callers((uintptr_t)stack->ss_sp))
        memgc_stacks_are_unguarded = true;
}

bool small_stacks_prepare_thread(pthread_attr_t *attributes)
{
    void *start;
    size_t bytes, guard_bytes;
    REAL(pthread_attr_getstack)(attributes, &start, &bytes);
    REAL(pthread_attr_getguardsize)(attributes, &guard_bytes);
    /* glibc keeps the end of a stack that the program supplies, and NULL for one of its own. */
    bool is_supplied = (uintptr_t)start + bytes != 0;
    if (guard_bytes == 0 || is_supplied)
        memgc_stacks_are_unguarded = true;
    size_t extra_bytes = expects_signals ? EXTRA_BYTES_WITH_SIGNALS : EXTRA_BYTES;
    if (!is_supplied && bytes > 0)
        REAL(pthread_attr_setstacksize)(attributes, bytes + extra_bytes);
    return bytes > 0 && bytes < SMALL_STACK_BYTES;
}

static void free_signal_stack(void *stack)
{
    stack_t now;
    if (REAL(sigaltstack)(NULL, &now) == 0 &&
        (now.ss_sp != stack || REAL(sigaltstack)(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        munmap(stack, SIGNAL_STACK_BYTES);
    signal_stack = NULL;
}

/* After an attach has ended, nothing could hide the stack from the program. */
void small_stacks_expect_signals(bool are_expected)
{
    if (are_expected && !has_key && !exports_came_late())
        has_key = pthread_key_create(&signal_stack_key, free_signal_stack) == 0;
    expects_signals = are_expected && has_key;
}

void small_stacks_protect_thread(void)
{
    if (!expects_signals || is_protected)
        return;
    KEEP_ERRNO;
    is_protected = true;
    stack_t now;
    if (REAL(sigaltstack)(NULL, &now) != 0 || !(now.ss_flags & SS_DISABLE))
        return;
    if (!signal_stack && (signal_stack = pages_map(SIGNAL_STACK_BYTES)))
        pthread_setspecific(signal_stack_key, signal_stack);
    if (signal_stack)
        REAL(sigaltstack)(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

EXPORT int sigaltstack(const stack_t *ss, stack_t *oss)
{
    int result = REAL(sigaltstack)(ss, oss);
    if (result == 0 && ss) {
        note_stack(ss);
        is_protected = false;
    }
    if (result == 0 && oss && signal_stack && oss->ss_sp == signal_stack)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}

/* Only makecontext() needs `uc_stack`, so it may hold anything. That errs on the safe side. */
static void note_context(const ucontext_t *context)
{
    note_stack(&context->uc_stack);
    small_stacks_protect_thread();
}

EXPORT int swapcontext(ucontext_t *oucp, const ucontext_t *ucp)
{
    note_context(ucp);
    return REAL(swapcontext)(oucp, ucp);
}

EXPORT int setcontext(const ucontext_t *ucp)
{
    note_context(ucp);
    return REAL(setcontext)(ucp);
}
