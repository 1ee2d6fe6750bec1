/* A child inherits LD_PRELOAD whatever its glibc. With one from 2.17 to 2.34, this library loads,
 * passes every call on, and records nothing. */
#ifndef RUNTIME_PRELOAD_OLD_GLIBC_H
#define RUNTIME_PRELOAD_OLD_GLIBC_H

#include <stdbool.h>

bool glibc_is_too_old(void);

/* False if glibc is too old to say. */
bool glibc_is_single_threaded(void);

#endif
