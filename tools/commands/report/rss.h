/* Where the resident set went: at its largest, and at the last look. */
#ifndef TOOLS_COMMANDS_REPORT_RSS_H
#define TOOLS_COMMANDS_REPORT_RSS_H

#include "tools/analysis/analysis.h"
#include "tools/support/json.h"

struct rss *rss_observe(struct analysis *analysis);
void rss_destroy(struct rss *rss);

/* Where the traces do not tell, these print nothing and return null. */
void rss_print(const struct rss *rss);
json_t *rss_json(const struct rss *rss);

#endif
