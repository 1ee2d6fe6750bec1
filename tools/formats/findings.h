/* The findings with which the page opens: those of memgc report, why and pauses, from the same
 * observers. page/findings.js describes the data. */
#ifndef TOOLS_FORMATS_FINDINGS_H
#define TOOLS_FORMATS_FINDINGS_H

#include "tools/analysis/rss/account.h"

#include <stdio.h>

/* Call it before the analysis reads. */
struct page_findings *findings_observe(struct analysis *analysis);
/* Prints members of a JSON object, each with a comma after it. Call it once. `rss` may be NULL. */
void findings_print(FILE *out, struct page_findings *findings, const struct rss_account *rss);
void findings_destroy(struct page_findings *findings);

#endif
