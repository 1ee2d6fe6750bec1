/* The folder of --output-dir: it has a folder for each run, and a link to the latest. */
#ifndef TOOLS_RECORDER_RUN_FOLDERS_H
#define TOOLS_RECORDER_RUN_FOLDERS_H

#include <stdbool.h>

/* The most that run_folders_prune() leaves, apart from those that are still being recorded. */
enum { RUNS_KEPT = 10 };

/* Makes a folder for a new run, and `parent` too if need be. Returns its path as a new string, or
 * NULL with errno set. */
char *run_folders_create(const char *parent);

/* Points the link to this run, in one step. Returns false with errno set. */
bool run_folders_mark_latest(const char *parent, const char *run);

/* Removes the traces of the oldest runs, and their folders if those hold nothing else. */
void run_folders_prune(const char *parent);

#endif
