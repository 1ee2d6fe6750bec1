/* Learns of the stacks that a program makes for itself, so that memgc never overruns one. */
#ifndef RUNTIME_PRELOAD_SMALL_STACKS_H
#define RUNTIME_PRELOAD_SMALL_STACKS_H

#include <pthread.h>
#include <stdbool.h>

/* A thread is about to be made with a shallow copy of the program's attributes. If those choose a
 * size for its stack, this adds what memgc takes of that. Returns whether the thread should call
 * small_stacks_protect_thread(). */
bool small_stacks_prepare_thread(pthread_attr_t *attributes);

/* Says whether threads get CPU samples. The kernel puts some KiB on the stack for each signal. */
void small_stacks_expect_signals(bool are_expected);

/* If they do, gives this thread an alternate signal stack, unless it has one. */
void small_stacks_protect_thread(void);

#endif
