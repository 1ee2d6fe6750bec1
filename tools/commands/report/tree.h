/* A report as a tree of callers or of callees. */
#ifndef TOOLS_COMMANDS_REPORT_TREE_H
#define TOOLS_COMMANDS_REPORT_TREE_H

#include "tools/analysis/call_tree.h"
#include "tools/support/json.h"

/* In the order of enum tree_direction. */
#define TREE_CHOICES "callers|callees"

/* Printing recurses this deep at most. */
enum { TREE_MAX_DEPTH = 1000 };

void tree_print(struct groups *groups, const struct tree_options *options);
json_t *tree_json(struct groups *groups, const struct tree_options *options);

#endif
