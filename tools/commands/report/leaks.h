/* The leak suspects in a report. */
#ifndef TOOLS_COMMANDS_REPORT_LEAKS_H
#define TOOLS_COMMANDS_REPORT_LEAKS_H

#include "tools/analysis/leaks.h"
#include "tools/commands/view/group_names.h"

/* Prints nothing if there are none. */
void leaks_print(const struct leaks *leaks, const struct groups *groups, size_t limit);
json_t *leaks_json(const struct leaks *leaks, const struct groups *groups);

#endif
