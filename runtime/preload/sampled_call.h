/* Keeps a CPU sample from changing the system call next to which it is taken. */
#ifndef RUNTIME_PRELOAD_SAMPLED_CALL_H
#define RUNTIME_PRELOAD_SAMPLED_CALL_H

#include <ucontext.h>

/* For the end of the sample's handler, which has all signals blocked. Changes errno. */
void sampled_call_finish(ucontext_t *context);

#endif
