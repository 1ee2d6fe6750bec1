/* Prometheus's text format. However large the run, it has fewer than 100 series. */
#ifndef TOOLS_FORMATS_METRICS_H
#define TOOLS_FORMATS_METRICS_H

#include "tools/analysis/live/run_follower.h"

#include <stdio.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(FILE *out, const struct run_follower *run);

#endif
