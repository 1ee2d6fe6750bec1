/* What the views have in common: how they filter and read traces, name groups, and print. */
#ifndef TOOLS_COMMANDS_VIEW_VIEW_H
#define TOOLS_COMMANDS_VIEW_VIEW_H

#include "tools/analysis/groups.h"
#include "tools/commands/cli/command.h"
#include "tools/input/trace_list.h"
#include "tools/support/json.h"
#include "tools/support/message.h"
#include "tools/support/units.h"

/* For an option's table. cli_args.choice is then an enum measure. */
#define MEASURE_CHOICES "allocated|live|peak|promoted|cpu"
/* With a last choice that is no measure, but asks for the holders of a snapshot. */
#define MEASURE_OR_HELD_CHOICES MEASURE_CHOICES "|held"
enum { CHOICE_HELD = MEASURE_CPU + 1 };

/* Shows problems with a trace, and progress, on standard error. */
extern const struct trace_listener view_listener;
/* Shows the recorder's notes, and what it dropped. */
void view_warn_of_losses(const struct summary *summary);
/* analysis_read() of the runs that the user named, with both of those. */
enum trace_outcome view_read(struct analysis *analysis, char *const *operands, int count);
/* For a view of one trace, which shows those of a folder in turn. Returns the exit status. */
typedef enum trace_outcome view_shower(void *context, const char *path, bool among_others);
int view_each_trace(char *operand, view_shower *show, void *context);
int view_exit_status(enum trace_outcome outcome);
/* Of a view that gates a CI job, when the job should fail. */
enum { EXIT_OVER_THRESHOLD = 3 };

/* Reads --limit, where 0 stands for no limit. */
size_t view_limit(const struct cli_args *args);

/* After an empty line. */
void view_heading(const char *format, ...) CLI_PRINTF(1);
/* Begins such a line as the next, and returns the columns that it has used. */
int view_label(const char *label);
/* A line of a summary: a dim label, and then its value, made safe for a terminal. */
void view_field(const char *label, const char *format, ...) CLI_PRINTF(2);
/* Ends a table's line with a name and a dim place, which may be NULL. On a terminal they are
 * abridged to fit beside the `used` columns. */
void view_end_line(int used, const char *name, const char *place);
/* The same for a function, whose templates fold first. `via` may be NULL. */
void view_end_with_site(int used, const char *function, const char *place, const char *via);
/* A dim line, for the names of columns and for remarks. */
void view_dim_line(const char *format, ...) CLI_PRINTF(1);

/* Bytes, or for MEASURE_CPU time. */
struct human view_amount(enum measure measure, double amount);
/* The 95% error as a share, such as "±3%", in exactly VIEW_ERROR_COLUMNS columns; blank if the
 * figure is exact. */
enum { VIEW_ERROR_COLUMNS = 5 };
struct human view_error(const struct weight *weight);
/* Both, for running text: "1.20 MiB ±3%". */
struct human view_estimate(enum measure measure, const struct weight *weight);

/* Sets `samples`, then `bytes`, `bytes_low`, `bytes_high` and `objects`, or the like for `ns`. */
void view_json_weight(json_t *object, enum measure measure, const struct weight *weight);

/* "Allocated bytes", "CPU time" and so on. */
const char *view_measure_name(enum measure measure);
const char *view_pause_kind(enum memgc_trace_pause_kind kind);

/* For a command's `shared_options`. */
extern const struct cli_option filter_options[];
/* The part of them that leaves nothing out. */
extern const struct cli_option site_options[];

/* Takes the option that has just been read, which must be one of filter_options. */
void filter_parse_option(struct filter *filter, const struct cli_args *args);
/* Call it after the last option. `rule` holds unless the user has chosen one. */
void filter_default_site(struct filter *filter, enum site_rule rule);
/* Exits if an option was given that no CPU sample can pass, such as --type. */
void filter_expect_cpu_options(const struct filter *filter);

/* For an option's table. cli_args.choice is then an enum grouping. */
#define GROUPING_CHOICES "line|function|file|type|label|thread|process"

/* Warns if the key to group by is on no row. */
void groups_check_label_key(const struct groups *groups);
/* "line", "function" and so on. */
const char *groups_noun(const struct groups *groups);
/* Ends a table's line with the group's name. */
void groups_print(const struct groups *groups, group_id id, int used_columns);
/* The same without the hint, for a group that stands as a caller. */
void groups_print_caller(const struct groups *groups, group_id id, int used_columns);
/* Both show the frames that native_frames_of_growth() gave, and nothing if there are none. */
void groups_print_native(const struct groups *groups, stack_id native, int columns);
void groups_json_native(json_t *row, const struct groups *groups, stack_id native);
/* A new object with the keys that name the group. */
json_t *groups_json(const struct groups *groups, group_id id);
/* An array of those, each with its weight. */
json_t *groups_ranked_json(const struct groups *groups, enum measure measure,
                           const struct ranked *list, size_t count);

#endif
