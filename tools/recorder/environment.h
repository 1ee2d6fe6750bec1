/* How the program comes to load memgc's library and to find the recorder. */
#ifndef TOOLS_RECORDER_ENVIRONMENT_H
#define TOOLS_RECORDER_ENVIRONMENT_H

#include "channel/handshake.h"

/* The absolute path of the library that belongs with this command, in a build tree or installed, as
 * a new string; or NULL. */
char *record_find_preload(void);

/* Adds the library and the invitation to this process's environment. Exits if it cannot. */
void record_set_environment(const struct invitation *invitation);

/* Returns a new string for the user. `command` is looked up as a shell would. If its file shows no
 * reason, the result is a guess if `must_answer`, and otherwise NULL. */
char *obstacles_explain(const char *command, bool must_answer);

#endif
