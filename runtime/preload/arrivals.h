/* Tells of each module that dlopen() brings, and puts the adapters in front of one that was opened
 * with RTLD_DEEPBIND. */
#ifndef RUNTIME_PRELOAD_ARRIVALS_H
#define RUNTIME_PRELOAD_ARRIVALS_H

#include <link.h>

/* Called once, from a constructor. `arrived` is called now for what has been opened already, and
 * later under the loader's lock: after a module's dependencies, and before its constructors. */
void arrivals_watch(void (*arrived)(const struct link_map *module));

#endif
