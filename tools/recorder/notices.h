/* The recorder's warnings. A build may run a thousand processes that meet one problem, so each is
 * given once. Any thread may call these. */
#ifndef TOOLS_RECORDER_NOTICES_H
#define TOOLS_RECORDER_NOTICES_H

#include <stdbool.h>

void notice(const char *text);

/* Says what a recording's -errno has cost, unless that error has been reported. */
void notice_failure(int error, const char *consequence);

bool notice_was_given(void);

#endif
