/* Rewrites what folded.bt prints as folded stacks. */
#ifndef TOOLS_BPFTRACE_FOLD_H
#define TOOLS_BPFTRACE_FOLD_H

#include "tools/bpftrace/addresses.h"

#include <stdio.h>

/* Reads `in` to its end. */
void fold_copy(FILE *in, FILE *out, struct addresses *addresses);

#endif
