/* A report as a table with a line for each group. */
#ifndef TOOLS_COMMANDS_REPORT_FLAT_H
#define TOOLS_COMMANDS_REPORT_FLAT_H

#include "tools/analysis/lifetimes.h"
#include "tools/commands/view/group_names.h"

void flat_print(const struct groups *groups, const struct lifetimes *lifetimes,
                enum measure measure, size_t limit);
json_t *flat_json(const struct groups *groups, const struct lifetimes *lifetimes,
                  enum measure measure, size_t limit);

#endif
