/* Recognises code that came with the system or with a package manager, by where it lies.
 *
 * Only the paths in the trace are read, and never this machine's files.
 */
#ifndef TOOLS_LANGUAGES_INSTALLED_H
#define TOOLS_LANGUAGES_INSTALLED_H

#include "tools/languages/language.h"

/* What a trace says of its process. Neither is NULL. */
struct installation {
    const char *program;     /* the path of the executable */
    const char *environment; /* FACT_PACKAGES, or "" */
};

enum origin {
    ORIGIN_USER,
    ORIGIN_LIBRARY, /* an installed one, shared or compiled into the user's code */
    ORIGIN_HOST,    /* a program that is itself installed, with its private libraries */
    ORIGIN_PLUG_IN, /* a shared library that is not installed, in a program that is */
};

/* For a frame of machine code. */
enum origin installed_origin(const struct frame_names *frame, const struct installation *process);

#endif
