#ifndef BASE_THREAD_LOCAL_H
#define BASE_THREAD_LOCAL_H

/* Other models of thread-local storage may call malloc() on first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#endif
