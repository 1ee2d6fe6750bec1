/* Finds which of the children and programs of a recorded process have not joined, and why, from
 * what the process has left in its channel. It tells the run of each. */
#ifndef TOOLS_RECORDER_MISSED_PROGRAMS_H
#define TOOLS_RECORDER_MISSED_PROGRAMS_H

#include "channel/messages.h"
#include "tools/recorder/run_state.h"

/* Whether missed_programs_collect() has anything to look at. */
bool missed_programs_are_noted(const struct channel *channel);

/* `program` is the process's own, which the children of its forks run too. */
void missed_programs_collect(struct run_state *run, struct channel *channel, const char *program);

/* For a process that has exited: if it first executed a program, that has not joined. */
void missed_programs_check_exec(struct run_state *run, struct channel *channel, pid_t pid);

/* For a process that was seen to run `path`, which has not joined. */
void missed_programs_add(struct run_state *run, pid_t pid, const char *path);

#endif
