/* Reads roots that may no longer be sound, at no risk to the program.
 *
 * When main() has returned, a scanner's context may be a dead stack frame, and calling it could
 * crash or loop. So the scanners and the rooted variables are read in a short-lived copy of the
 * process, which the program cannot see: it sends no SIGCHLD, and wait() does not find it.
 */
#ifndef RUNTIME_GC_PROFILE_SHIELDED_ROOTS_H
#define RUNTIME_GC_PROFILE_SHIELDED_ROOTS_H

#include "runtime/gc/heap.h"

/* Visits copies of the scanners' references and then of the rooted variables, which may hold any
 * value at all. Returns false if some could not be read. */
bool shielded_roots_visit(struct memgc_heap *heap, struct memgc_visitor *visitor);

#endif
