/* Leak suspects: the groups whose live bytes keep growing to the end of the run. */
#ifndef TOOLS_COMMANDS_REPORT_LEAKS_H
#define TOOLS_COMMANDS_REPORT_LEAKS_H

#include "tools/commands/view/group_names.h"

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups);
void leaks_destroy(struct leaks *leaks);

/* Prints nothing if there are none. */
void leaks_print(const struct leaks *leaks, size_t limit);
json_t *leaks_json(const struct leaks *leaks);

#endif
