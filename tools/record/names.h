/* Function, file and line for all the recorder's sessions, which share what has been read. */
#ifndef TOOLS_RECORD_NAMES_H
#define TOOLS_RECORD_NAMES_H

#include "runtime/record/places.h"

void names_start(bool debuginfod);

/* Any thread may call it. */
places_resolver names_resolve;

#endif
