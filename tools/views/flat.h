/* A report as a table with a line for each group. */
#ifndef TOOLS_VIEWS_FLAT_H
#define TOOLS_VIEWS_FLAT_H

#include "tools/views/groups.h"
#include "tools/views/lifetimes.h"

void flat_print(const struct groups *groups, const struct lifetimes *lifetimes,
                enum measure measure, size_t limit);
json_t *flat_json(const struct groups *groups, const struct lifetimes *lifetimes,
                  enum measure measure, size_t limit);

#endif
