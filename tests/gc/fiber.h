/* Coroutines on ucontext, each with a root stack. */
#ifndef TESTS_GC_FIBER_H
#define TESTS_GC_FIBER_H

#include "tests/gc/support.h"

struct fiber;

struct fiber *fiber_new(void (*run)(void *argument), void *argument);
/* From a thread's own stack, runs the fiber until it yields. Returns false when it has ended. */
bool fiber_resume(struct fiber *fiber);
void fiber_yield(void);
void fiber_free(struct fiber *fiber);

#endif
