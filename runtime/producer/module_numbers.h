/* Turns return addresses into places, and tells the encoder of the modules that they lie in.
 *
 * A module is known by its build id, or else by its name and size, and never by its address. So
 * dlopen() and dlclose() need no watching. All of this is safe in a signal handler.
 */
#ifndef RUNTIME_PRODUCER_MODULE_NUMBERS_H
#define RUNTIME_PRODUCER_MODULE_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call it before each trace. Returns the path by which the program's executable was started. Not
 * for handlers. */
const char *memgc_modules_start(void);

/* Rewrites `addresses` in place, and returns 0. If one lies in a module that the encoder has not
 * been told of, it returns that address instead, and leaves the array half rewritten. */
uintptr_t memgc_modules_place(uintptr_t *addresses, size_t count);

/* Sends the module that holds a return address. The caller holds no lane. Returns false if the
 * message could not be sent. */
bool memgc_modules_announce(uintptr_t address, bool in_handler);

#endif
