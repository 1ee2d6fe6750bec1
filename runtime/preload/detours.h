/* A library that is loaded late comes last in every search, so no call reaches it. This puts it
 * between the modules and the functions that it stands in for, and takes it out again. */
#ifndef RUNTIME_PRELOAD_DETOURS_H
#define RUNTIME_PRELOAD_DETOURS_H

#include <link.h>

/* Calls `work` while no module can come or go, and no other thread is in such a call. */
void detours_hold_modules(void (*work)(const void *context), const void *context);

/* These need the modules held. The first two see to all of them, and the third to a new one. */
void detours_open(void);
void detours_close(void);
void detours_extend(const struct link_map *module);

#endif
