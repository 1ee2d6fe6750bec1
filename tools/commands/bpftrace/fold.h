/* Rewrites what folded.bt prints as folded stacks. */
#ifndef TOOLS_COMMANDS_BPFTRACE_FOLD_H
#define TOOLS_COMMANDS_BPFTRACE_FOLD_H

#include "tools/commands/bpftrace/addresses.h"

#include <stdio.h>

/* Reads `in` to its end. */
void fold_copy(FILE *in, FILE *out, struct addresses *addresses);

#endif
