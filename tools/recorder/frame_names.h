/* Function, file and line for all the recorder's sessions, which share what has been read. */
#ifndef TOOLS_RECORDER_FRAME_NAMES_H
#define TOOLS_RECORDER_FRAME_NAMES_H

#include "encoder/places.h"

#include <sys/types.h>

void frame_names_start(bool debuginfod);

/* Has `places` name the frames of a process, which is waiting for its welcome. */
void frame_names_attach(struct places *places, pid_t pid);
void frame_names_detach(struct places *places);
/* The user of the process that `places` is attached to. */
uid_t frame_names_user(const struct places *places);

#endif
