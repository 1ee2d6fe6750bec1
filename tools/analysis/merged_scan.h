/* Reads several traces side by side, in the order of the wall clock, to learn when each process
 * lived and when they held the most together. It is the one estimator of a run's peak.
 *
 * It looks at no stacks, and a file is open only while its process lives. It leaves a file's faults
 * for the analysis to report.
 */
#ifndef TOOLS_ANALYSIS_MERGED_SCAN_H
#define TOOLS_ANALYSIS_MERGED_SCAN_H

#include "tools/analysis/processes.h"

/* Only processes that pass the filter count toward the peak. A lone file needs no scan, and a pipe
 * allows none: their processes stay zeroed. The filter and the paths' texts must outlive the scan.
 */
struct merged_scan *merged_scan_create(char *const *paths, size_t count,
                                       const struct filter *filter);
void merged_scan_destroy(struct merged_scan *scan);

/* Reads up to so many events. Returns true once the scan is complete, and the next two hold. */
bool merged_scan_advance(struct merged_scan *scan, uint64_t events);
const struct process *merged_scan_process(const struct merged_scan *scan, size_t path_index);
double merged_scan_peak_bytes(const struct merged_scan *scan);

#endif
