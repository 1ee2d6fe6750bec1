/* Names the addresses that bpftrace could not. It looks a stack up through the thread that had it,
 * as it prints, so it fails for any thread or process that has ended by then. */
#ifndef TOOLS_TRACERS_ADDRESSES_H
#define TOOLS_TRACERS_ADDRESSES_H

#include <stdint.h>
#include <sys/types.h>

/* Notes where the process has its files mapped, for after it has gone. */
struct addresses *addresses_create(pid_t pid);
void addresses_destroy(struct addresses *addresses);

/* The function that a return address is in, or NULL. It lasts as long as `addresses`. */
const char *addresses_name(struct addresses *addresses, uint64_t address);

/* The function of a frame that bpftrace gives as "NAME+OFFSET", "NAME" or an address. It is a new
 * string. */
char *addresses_function(struct addresses *addresses, const char *frame);

/* The address that `text` begins with, as bpftrace prints one, or 0. `end` may be NULL. */
uint64_t addresses_parse(const char *text, char **end);

#endif
