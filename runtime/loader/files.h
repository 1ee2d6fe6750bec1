/* What only /proc and the modules' files can tell. Safe in a signal handler. */
#ifndef RUNTIME_LOADER_FILES_H
#define RUNTIME_LOADER_FILES_H

#include "runtime/loader/headers.h"

#include <limits.h>

/* Gets what follows the range in a line of /proc/self/maps. Returns whether to go on. */
typedef bool mapping_visitor(struct address_range range, const char *rest, void *context);

/* `line` is room for one, which is cut to `size`. Returns false if there is no /proc. Keeps errno.
 */
bool loader_visit_mappings(char *line, size_t size, mapping_visitor *visit, void *context);

/* Leaves in `line` the path of the file that is mapped at `address`, if any is. Keeps errno. */
bool loader_mapped_path(uintptr_t address, char line[static PATH_MAX]);

/* Where the program's .eh_frame section is loaded, or zeros. May change errno. */
struct address_range loader_program_eh_frame(void);

#endif
