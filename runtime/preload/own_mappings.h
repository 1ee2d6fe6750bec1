/* The memory of the preloaded library: its own segments, and what it has mapped. */
#ifndef RUNTIME_PRELOAD_OWN_MAPPINGS_H
#define RUNTIME_PRELOAD_OWN_MAPPINGS_H

#include "base/address_range.h"

/* The lowest part that ends above `address`. If there is none, both ends are UINTPTR_MAX. */
struct address_range own_mappings_next(uintptr_t address);

/* Takes all of it out of the program's locked memory, and what is mapped from now on too. */
void own_mappings_unlock(void);

/* The same, if the program has asked for new mappings to be locked. Changes errno. */
void own_mappings_unlock_if_locking(void);

#endif
