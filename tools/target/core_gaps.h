/* What a core lacks may have held the only pointer to a block, which is then not lost. */
#ifndef TOOLS_TARGET_CORE_GAPS_H
#define TOOLS_TARGET_CORE_GAPS_H

#include "tools/target/core_file.h"
#include "tools/target/target.h"

/* Gives the target of that core a doubt, if there is a sign of such a gap. */
void core_gaps_find(struct target *target, const struct core_file *core);

#endif
