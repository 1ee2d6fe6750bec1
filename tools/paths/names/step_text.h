/* Steps and paths in words. memgc-why(1) gives the notation. Each result is a new string. */
#ifndef TOOLS_PATHS_NAMES_STEP_TEXT_H
#define TOOLS_PATHS_NAMES_STEP_TEXT_H

#include "tools/paths/names/steps.h"

enum { PATH_MOST_COLUMNS = 160 };

/* The whole path to the blocks of a step, with its repeats and the extents of its arrays. */
char *step_text_path(const struct steps *steps, uint32_t number);

/* What a step adds to its parent's path. It has nothing that changes as a structure grows. */
char *step_text(const struct steps *steps, uint32_t number);
/* The same for the steps from `first` down to `last`, which other paths bypass: `shared by Server.a
 * and Server.b`. Sets *is_shared, unless the others read the same. */
char *step_text_shared(const struct steps *steps, uint32_t first, uint32_t last, bool *is_shared);

size_t path_columns(const char *text);
/* Leaves out the middle, in place, since the root and the last fields say the most. */
char *path_shorten(char *text, size_t most_columns);

#endif
