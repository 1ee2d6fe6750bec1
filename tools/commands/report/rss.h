/* The report's account of the resident set. */
#ifndef TOOLS_COMMANDS_REPORT_RSS_H
#define TOOLS_COMMANDS_REPORT_RSS_H

#include "tools/analysis/rss_account.h"
#include "tools/support/json.h"

/* Where the traces do not tell, these print nothing and return null. */
void rss_print(const struct rss_account *rss);
json_t *rss_json(const struct rss_account *rss);

#endif
