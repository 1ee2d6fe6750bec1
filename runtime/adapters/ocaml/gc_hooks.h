/* Fires the camlgc probes from the runtime's hooks, which a constructor sets.
 *
 * With counters.c, this is all of camlgc.o, so it needs nothing else of memgc.
 */
#ifndef RUNTIME_ADAPTERS_OCAML_GC_HOOKS_H
#define RUNTIME_ADAPTERS_OCAML_GC_HOOKS_H

#include "runtime/sink.h"

/* Call it before the runtime starts. Only the sink's collecting() and pause() are called, from
 * inside a hook. A domain's pauses never overlap: what the runtime begins during one is part of it.
 */
void camlgc_report_to(const struct sink *sink);

/* Whether this is an OCaml program, and one that has the hooks. */
bool camlgc_has_hooks(void);

#endif
