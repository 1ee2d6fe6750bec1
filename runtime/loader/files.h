/* What only /proc and the modules' files can tell. Safe in a signal handler. */
#ifndef RUNTIME_LOADER_FILES_H
#define RUNTIME_LOADER_FILES_H

#include "runtime/loader/headers.h"

#include <limits.h>

/* Leaves in `line` the path of the file that is mapped at `address`, if any is. Keeps errno. */
bool loader_mapped_path(uintptr_t address, char line[static PATH_MAX]);

/* Where the program's .eh_frame section is loaded, or zeros. May change errno. */
struct address_range loader_program_eh_frame(void);

#endif
