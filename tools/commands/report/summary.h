/* The few lines with which a report opens. */
#ifndef TOOLS_COMMANDS_REPORT_SUMMARY_H
#define TOOLS_COMMANDS_REPORT_SUMMARY_H

#include "tools/analysis/analysis.h"
#include "tools/support/json.h"

void summary_print(const struct analysis *analysis, bool filtered);
json_t *summary_json(const struct analysis *analysis);

#endif
