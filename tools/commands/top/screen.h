/* The full-screen view. */
#ifndef TOOLS_COMMANDS_TOP_SCREEN_H
#define TOOLS_COMMANDS_TOP_SCREEN_H

#include "tools/commands/top/top.h"

/* Runs on an open terminal until the user quits, a signal comes, or all has ended with nothing to
 * show. */
void screen_run(struct top *top);

#endif
