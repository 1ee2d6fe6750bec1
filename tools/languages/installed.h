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

/* Whether a frame of machine code is in an installed library, as a shared one or compiled into the
 * program. A program that is itself installed has its private libraries for its own. */
bool installed_library_holds(const struct frame_names *frame, const struct installation *process);

#endif
