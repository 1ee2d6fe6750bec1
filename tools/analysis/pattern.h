/* What the user types to pick out functions, types or threads.
 *
 * A name matches if it holds the text as it was typed, or matches it as a regular expression.
 * Names such as `operator[]` and `List.map.(fun)` can then be pasted from a report.
 */
#ifndef TOOLS_ANALYSIS_PATTERN_H
#define TOOLS_ANALYSIS_PATTERN_H

#include "tools/languages/frame_role.h"

#include <regex.h>

/* A list of alternatives. NULL is the empty one. */
struct pattern {
    const char *text;
    bool is_regex;
    regex_t regex;
    struct pattern *next;
};

/* `text` must outlive the list. */
void patterns_add(struct pattern **list, const char *text);
void patterns_free(struct pattern *list);

bool pattern_matches(const struct pattern *pattern, const char *name);
bool patterns_match(const struct pattern *list, const char *name);
/* Each pattern sees only the parts of the frame that it spells: memgc(1) has the rule. */
bool patterns_match_frame(const struct pattern *list, const struct frame_names *frame);
/* The same, without the paths. */
bool patterns_match_function(const struct pattern *list, const struct frame_names *frame);
/* Whether one of them is the whole name of the frame's package. */
bool patterns_name_package(const struct pattern *list, const struct frame_names *frame);

#endif
