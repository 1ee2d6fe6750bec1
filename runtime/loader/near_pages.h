/* Pages that a module's code can reach with a 32-bit offset. */
#ifndef RUNTIME_LOADER_NEAR_PAGES_H
#define RUNTIME_LOADER_NEAR_PAGES_H

#include <stdbool.h>

/* Whether all of the page, and all of the module that holds `code`, are in each other's reach. */
bool near_page_reaches(const void *page, const void *code);

/* Maps a page of zeros that does. Returns NULL if it cannot. Changes errno. */
void *near_page_map(const void *code, int protection);

#endif
