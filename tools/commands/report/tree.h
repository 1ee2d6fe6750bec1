/* A report as a tree of callers or of callees. */
#ifndef TOOLS_COMMANDS_REPORT_TREE_H
#define TOOLS_COMMANDS_REPORT_TREE_H

#include "tools/commands/view/group_names.h"

#define TREE_CHOICES "callers|callees"

enum tree_direction { TREE_CALLERS, TREE_CALLEES };

/* Printing recurses this deep at most. */
enum { TREE_MAX_DEPTH = 1000 };

struct tree_options {
    enum tree_direction direction;
    enum measure measure;
    size_t depth;
    double least_share; /* smaller branches are left out */
};

/* The analysis must have kept whole stacks. */
void tree_print(struct groups *groups, const struct tree_options *options);
json_t *tree_json(struct groups *groups, const struct tree_options *options);

#endif
