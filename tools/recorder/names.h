/* Function, file and line for all the recorder's sessions, which share what has been read. */
#ifndef TOOLS_RECORDER_NAMES_H
#define TOOLS_RECORDER_NAMES_H

#include "encoder/places.h"

void names_start(bool debuginfod);

/* Any thread may call it. */
places_resolver names_resolve;

#endif
