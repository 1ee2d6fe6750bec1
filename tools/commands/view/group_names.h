/* How groups are named to the user: in flags, in tables and in JSON. */
#ifndef TOOLS_COMMANDS_VIEW_GROUP_NAMES_H
#define TOOLS_COMMANDS_VIEW_GROUP_NAMES_H

#include "tools/analysis/groups.h"
#include "tools/support/json.h"

/* For an option's table. cli_args.choice is then an enum grouping. */
#define GROUPING_CHOICES "line|function|file|type|label|thread"

/* Warns if the key to group by is on no row. */
void groups_check_label_key(const struct groups *groups);
/* "line", "function" and so on. */
const char *groups_noun(const struct groups *groups);
/* Ends a table's line with the group's name. */
void groups_print(const struct groups *groups, group_id id, int used_columns);
/* A new object with the keys that name the group. */
json_t *groups_json(const struct groups *groups, group_id id);

#endif
