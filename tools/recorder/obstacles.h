/* Finds out why a program has not loaded memgc's library. */
#ifndef TOOLS_RECORDER_OBSTACLES_H
#define TOOLS_RECORDER_OBSTACLES_H

#include <stdbool.h>

/* Returns a new string for the user. `command` is looked up as a shell would. If its file shows no
 * reason, the result is a guess if `must_answer`, and otherwise NULL. */
char *obstacles_explain(const char *command, bool must_answer);

#endif
