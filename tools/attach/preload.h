/* Where memgc's preloaded library is, and how a new program comes to load it. */
#ifndef TOOLS_ATTACH_PRELOAD_H
#define TOOLS_ATTACH_PRELOAD_H

#include "channel/handshake.h"

/* The absolute path of the library that belongs with this command, in a build tree or installed, as
 * a new string; or NULL. */
char *preload_find(void);

/* Adds the library to this process's environment, or returns false if `command` would die of that.
 * Exits if it cannot. */
bool preload_enable(const char *command);

/* Why `command`, looked up as a shell would, has not loaded the library, as a new string for the
 * user. If its file shows no reason, the result is a guess if `must_answer`, and otherwise NULL. */
char *preload_explain_absence(const char *command, bool must_answer);

#endif
