/* Tells a job, such as a compiler's run, from a program that leaks.
 *
 * A job builds up its result until it exits, so some of its sites grow as a leak does. But a leak
 * is the fault of one site or a few, while a job's growth is spread over very many.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_JOB_H
#define TOOLS_ANALYSIS_VERDICTS_JOB_H

#include <stdbool.h>

enum { LEADING_SITES = 10 };

/* What one process's sites allocated after the warm-up, and kept. Zeros are none. */
struct gains {
    double bytes;
    double leading[LEADING_SITES]; /* of the sites that gained the most, the largest first */
};

void gains_add_site(struct gains *gains, double bytes);

struct verdict;

/* If the run was a job, its suspects become GROWTH_JOB. Returns whether it was. */
bool job_acquit(struct verdict *verdict);

#endif
