/* What Python programs count as their library: the standard one, and installed packages. */
#ifndef TOOLS_SYMBOLS_PYTHON_LIBRARY_H
#define TOOLS_SYMBOLS_PYTHON_LIBRARY_H

#include "tools/symbols/frame_role.h"

/* For a Python frame, and for a native one. */
bool python_library_holds(const struct frame_names *frame);
bool python_library_holds_module(const struct frame_names *frame);

/* A new string with the package's name, such as "numpy". NULL for the interpreter itself. */
char *python_library_hint(const struct frame_names *frame);

#endif
