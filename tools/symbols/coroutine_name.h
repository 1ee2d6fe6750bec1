/* Undoes what compilers do to the name of a C++20 coroutine, which they split into several
 * functions. Texts are changed in place, and only get shorter. */
#ifndef TOOLS_SYMBOLS_COROUTINE_NAME_H
#define TOOLS_SYMBOLS_COROUTINE_NAME_H

#include <stdbool.h>

/* Whether a symbol is a part of the coroutine with this unmangled name, as "f.resume" is of "f". */
bool coroutine_name_is_part_of(const char *symbol, const char *name);

/* Turns the mangled symbol of a part into that of its coroutine. Others stay as they are. */
void coroutine_name_cut_part(char *symbol);

/* For a demangled name. g++ names what is local to a coroutine f(int) as if it were in
 * f(f(int)::_Z1fi.Frame*). */
void coroutine_name_restore_parameters(char *name);

#endif
