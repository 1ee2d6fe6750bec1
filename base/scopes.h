/* Declarations that keep a part of the thread's state until the end of the enclosing block. */
#ifndef BASE_SCOPES_H
#define BASE_SCOPES_H

#include <errno.h>
#include <pthread.h>

#define AT_SCOPE_END(function) __attribute__((cleanup(function), unused))

static inline void scope_restore_errno(const int *saved)
{
    errno = *saved;
}

static inline void scope_restore_cancellation(const int *saved)
{
    pthread_setcancelstate(*saved, NULL);
}

#define KEEP_ERRNO AT_SCOPE_END(scope_restore_errno) const int saved_errno = errno

#define DISABLE_CANCELLATION                                         \
    AT_SCOPE_END(scope_restore_cancellation) int saved_cancellation; \
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancellation)

#endif
